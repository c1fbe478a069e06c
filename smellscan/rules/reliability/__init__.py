"""Failures that are hidden, and work that is only pretended."""
