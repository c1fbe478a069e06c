"""Flask and Quart."""
