"""Rows that are made of the steps of records: `pack` and `sliding_windows`."""
