"""Nulls, p-values and corrections that the statistics share."""
