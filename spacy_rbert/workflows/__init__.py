"""Jobs that make or change a whole pipeline or project."""
