"""One scan: its settings, its rules and its workers."""
