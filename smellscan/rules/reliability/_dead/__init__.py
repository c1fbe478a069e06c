"""The kinds of logic that can never take effect."""
