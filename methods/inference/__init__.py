"""From null draws to p-values, intervals, results and tables."""
