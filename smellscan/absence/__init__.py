"""Proofs that a name is not there, and the doubts that stand in their way."""
