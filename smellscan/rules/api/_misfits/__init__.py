"""Values that an operation, a callee or a library must refuse."""
