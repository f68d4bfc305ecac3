"""Buckets and web servers, through obstore, which is imported on first use."""
