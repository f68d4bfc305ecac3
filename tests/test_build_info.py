import os

import tensorflow as tf

import tensorflow_dataops as dataops


def test_names_the_implementations():
    info = dataops.build_info()
    assert info.keys() == {"tensorflow", "crc32c", "inflate"}
    assert info["tensorflow"] == tf.__version__
    assert info["crc32c"] in ("isa-l", "sse4.2", "armv8", "portable")
    assert info["inflate"] == ("isa-l" if info["crc32c"] == "isa-l" else "zlib")
    if os.environ.get("DATAOPS_ISAL") == "0":
        assert info["inflate"] == "zlib"
