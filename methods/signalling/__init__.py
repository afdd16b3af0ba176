"""Ligands and receptors in neighbouring cells."""
