"""Django and Jinja templates: where they are looked for, what renders them, and what they read."""
