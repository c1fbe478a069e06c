"""Measures smellscan on real code. `python -m bench --help` lists the commands."""
