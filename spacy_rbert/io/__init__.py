"""Reading and writing files: annotations, and unlabelled text."""
