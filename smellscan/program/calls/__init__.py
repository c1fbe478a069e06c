"""Which functions a call reaches, and which calls reach a function."""
