"""The whole-program model: names, classes, types, imports and calls."""
