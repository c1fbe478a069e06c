"""Which definition a name or an import leads to."""
