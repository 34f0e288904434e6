"""Unlabelled text: streaming it from files, and giving it entities."""
