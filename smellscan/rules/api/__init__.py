"""Rules about code that refers to something that is not there."""
