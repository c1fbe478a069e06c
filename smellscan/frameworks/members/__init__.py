"""The members that frameworks give to the classes which they build."""
