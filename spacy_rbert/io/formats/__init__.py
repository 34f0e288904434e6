"""Annotation files: a reader for each format, and the step from their records to Docs."""
