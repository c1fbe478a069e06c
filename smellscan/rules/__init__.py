"""The rules, one to a file, in a package for each family."""
