"""The datasets: the reader, `load`, mixing, rebatching and cardinality."""
