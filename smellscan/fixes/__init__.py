"""Turns findings' repairs into edits, for files on disk and for editors."""
