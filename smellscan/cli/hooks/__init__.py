"""`smellscan hook`: feedback inside a coding agent's loop."""
