"""Survival, and its association with features of patients."""
