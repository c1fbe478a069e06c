"""What the route tables of all web frameworks share."""
