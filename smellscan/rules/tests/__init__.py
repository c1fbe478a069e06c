"""Tests that prove nothing, and shipped code that is bent to pass them."""
