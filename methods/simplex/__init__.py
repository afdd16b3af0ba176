"""Simplices fitted to clouds of points."""
