"""Compares tensorflow_dataops with stock TensorFlow. docs/benchmarks.md gives the method."""
