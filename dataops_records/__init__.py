"""TFRecord files without TensorFlow: counting, indexes, random access and a command line."""
