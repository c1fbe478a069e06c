"""SQL as text: where it is run, the schema that it declares, and the names that it uses."""
