"""Plans a `load` for any framework, and delivers records and batches without TensorFlow."""

from dataops_records._load.batches import Batches as Batches  # Stored pickles name it here.
