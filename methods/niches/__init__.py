"""Niches: recurring local mixtures of cell types."""
