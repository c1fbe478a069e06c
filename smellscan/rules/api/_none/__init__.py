"""What `none-access` rests on."""
