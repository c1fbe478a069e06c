"""Which unit each number is in, and where two that differ meet."""
