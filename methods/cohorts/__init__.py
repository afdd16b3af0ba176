"""Comparisons between groups of patients."""
