"""Rules about size, copies and the shape of the whole project."""
