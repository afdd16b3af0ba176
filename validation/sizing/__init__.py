"""Sample sizes from a pilot."""
