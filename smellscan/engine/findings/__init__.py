"""From the rules' findings to those that are reported."""
