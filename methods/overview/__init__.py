"""A whole analysis of a cohort."""
