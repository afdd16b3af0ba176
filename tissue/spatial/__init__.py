"""Neighbour search, the tissue mask, windows and densities."""
