"""The parts of `keras.fit`."""
