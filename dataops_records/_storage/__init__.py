"""Finds and reaches files: paths, globs, folders and buckets."""
