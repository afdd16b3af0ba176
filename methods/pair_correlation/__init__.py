"""Summary functions of distance, and tests over all distances at once."""
