"""Finds the defects that coding agents leave behind in Python code."""
