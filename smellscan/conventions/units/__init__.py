"""The units that names, labels, comments and docstrings state."""
