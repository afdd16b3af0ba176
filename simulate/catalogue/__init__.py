"""The named tissues that audits, studies and benchmarks share: a module for each question."""
