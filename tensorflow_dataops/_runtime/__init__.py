"""Loads the plugin, and holds what depends on TensorFlow's internals."""
