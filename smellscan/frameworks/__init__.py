"""What frameworks do that their source does not show."""
