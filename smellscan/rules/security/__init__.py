"""Rules about input that is trusted too far, and secrets that get out."""
