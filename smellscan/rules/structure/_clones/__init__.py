"""Copied code: duplicated blocks, inlined helpers and functions that drifted apart."""
