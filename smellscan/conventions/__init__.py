"""All reading of words, comments and file names. No proof may rest on it."""
