"""One scan: discovery, workers, caches, running rules and filtering findings."""
