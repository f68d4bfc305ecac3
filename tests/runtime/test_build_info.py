import os

import tensorflow as tf
from records import run_python

import tensorflow_dataops as dataops


def test_names_the_implementations():
    info = dataops.build_info()
    assert info.keys() == {"tensorflow", "crc32c", "inflate"}
    assert info["tensorflow"] == tf.__version__
    assert info["crc32c"] in ("isa-l", "sse4.2", "armv8", "portable")
    assert info["inflate"] == ("isa-l" if info["crc32c"] == "isa-l" else "zlib")
    if os.environ.get("DATAOPS_ISAL") == "0":
        assert info["inflate"] == "zlib"


def test_the_core_takes_no_codec_from_tensorflow(tmp_path):
    trace = {"LD_DEBUG": "bindings", "LD_DEBUG_OUTPUT": str(tmp_path / "trace")}
    run_python("-c", "import tensorflow_dataops", env=trace)
    lines = (line for path in tmp_path.iterdir() for line in path.read_text().splitlines())
    bindings = [line for line in lines if "libdataops_core.so [0] to " in line]
    assert any("ZSTD_decompressStream" in line for line in bindings)
    assert not [line for line in bindings if "libtensorflow" in line]
