"""Which files a project has, on disk and in git."""
