"""A name in one place that must match another: fields, routes, templates, tables, migrations."""
