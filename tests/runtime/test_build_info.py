import os
import subprocess
from pathlib import Path

import tensorflow as tf

import dataops_records
import tensorflow_dataops as dataops


def test_names_the_implementations():
    info = dataops.build_info()
    assert info.keys() == {"tensorflow", "crc32c", "inflate"}
    assert info["tensorflow"] == tf.__version__
    assert info["crc32c"] in ("isa-l", "sse4.2", "armv8", "portable")
    assert info["inflate"] == ("isa-l" if info["crc32c"] == "isa-l" else "zlib")
    if os.environ.get("DATAOPS_ISAL") == "0":
        assert info["inflate"] == "zlib"


def test_the_core_neither_imports_nor_exports_a_codec():
    core = Path(dataops_records.__file__).with_name("libdataops_core.so")

    def symbols(which):
        listing = subprocess.check_output(["nm", "--dynamic", which, core], text=True)
        # Weak imports are optional hooks, such as zstd's for tracing.
        return [line.split()[-1] for line in listing.splitlines() if " w " not in line]

    exported, imported = symbols("--defined-only"), symbols("--undefined-only")
    assert exported and all("7dataops" in name for name in exported)
    assert any(name.startswith("memcpy") for name in imported)
    codecs = ("inflate", "deflate", "ZSTD_", "_ZN6snappy", "libdeflate_", "jpeg_", "png_", "WebP")
    assert not [name for name in imported if name.startswith(codecs)]
