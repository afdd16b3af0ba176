"""Audits of a test's level, power and invariance."""
