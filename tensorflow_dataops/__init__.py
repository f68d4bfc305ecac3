"""A faster, safer TFRecord input pipeline for TensorFlow."""
