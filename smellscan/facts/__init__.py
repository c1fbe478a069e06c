"""Turns one file into plain, serializable facts."""
