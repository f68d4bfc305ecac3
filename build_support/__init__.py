"""What setup.py, the Makefile and Bazel share. Not installed."""
