"""Numbers whose scale or representation is wrong."""
