"""Statistics of which cells lie near which."""
