"""From people's files to Cells."""
