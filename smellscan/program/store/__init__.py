"""The project's modules and scopes, and the memory of what was asked about them."""
