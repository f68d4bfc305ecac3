"""What this installation runs on."""

import tensorflow as tf

from dataops_records._internal import native


def build_info() -> dict[str, str]:
    """Returns TensorFlow's version and the CRC-32C and inflate code chosen for this CPU.

    "crc32c" is "isa-l", "sse4.2", "armv8" or "portable"; "inflate" is "isa-l" or "zlib".
    """
    return {
        "tensorflow": tf.__version__,
        "crc32c": native.crc32c_implementation(),
        "inflate": native.inflate_implementation(),
    }
