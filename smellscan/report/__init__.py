"""Renders a scan in each output format."""
