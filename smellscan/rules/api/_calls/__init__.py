"""Proves that a call fails: its arguments cannot bind, or the callee refuses one of them."""
