"""A Jupyter notebook as one text of Python, and the way back to its cells and its file."""
