"""What tests do: which functions they are, what they check and what they replace."""
