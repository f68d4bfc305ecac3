"""`scan`, which gives records as an Arrow table."""
