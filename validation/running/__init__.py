"""How replicates are run and kept."""
