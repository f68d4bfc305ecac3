"""The parts of `dataops_records.torch`."""
