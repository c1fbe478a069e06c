"""What a value may be."""
