"""Says which records to read: selections, splits, mixes and TFDS folders."""
