"""Writes TFRecord files. NumPy is imported only when columns are written."""
