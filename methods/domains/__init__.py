"""Tissue domains and cell phenotypes, found by clustering."""
