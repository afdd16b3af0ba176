"""Null hypotheses, as ways to rearrange an image."""
