"""What code does with its values: one implementation of each job, for every rule."""
