"""SQLAlchemy 1.4 and 2, with SQLModel and Flask-SQLAlchemy."""
