"""What differs between two versions of a project."""
