"""String flow: traces text back from where it is run to where each of its pieces came from."""
