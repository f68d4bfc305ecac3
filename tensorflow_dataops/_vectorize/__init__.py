"""Runs a function of one record on whole batches, for `load(map=)` and `optimize`."""
