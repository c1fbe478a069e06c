"""Rules that compare the code before and after a change."""
