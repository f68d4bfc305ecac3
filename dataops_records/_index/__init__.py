"""Builds and finds the indexes of files, and makes a manifest of them."""
