"""Choosing a study's size."""
