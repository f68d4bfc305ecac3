"""Rewrites finished tf.data pipelines."""
