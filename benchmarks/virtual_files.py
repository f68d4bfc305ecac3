"""A data set of any size for the ObjectStore, whose files are all one real file."""

from pathlib import Path

import numpy as np

import dataops_records
from benchmarks.object_store import etag
from dataops_records._index.indexer import Indexer
from dataops_records._storage.manifest_file import Contents, ListedPath, encode


class VirtualFiles:
    """Files `s3://b/data/N`, with their indexes in `s3://b/indexes`, for a server of `folder`.

    Attributes:
        objects: For the server's `virtual`.
    """

    def __init__(self, folder: Path, records: int, sizes: range) -> None:
        """Each file has that many `records`. One begins with its number in the file, in 4 bytes."""
        self._bucket, real, indexes = folder / "b", folder / "real", folder / "real-index"
        self._bucket.mkdir(parents=True, exist_ok=True)
        if not real.exists():
            lengths = np.random.default_rng(0).integers(sizes.start, sizes.stop, records).tolist()
            with dataops_records.RecordWriter(real) as writer:
                for number, length in enumerate(lengths):
                    writer.write(number.to_bytes(4, "little").ljust(length))
        (self._summary,) = Indexer(bytes(indexes)).manifest([bytes(real)]).summaries
        self._version = etag(real.stat()).encode()
        self.objects = {"b/data/": real, "b/indexes/by-stamp/": next(indexes.glob("*.index"))}

    def manifest(self, files: int) -> str:
        """Writes what `save_manifest` would, without its requests for each file."""
        paths = [b"s3://b/data/%d" % number for number in range(files)]
        listed = [ListedPath.of(p, self._summary, b"s3://b/indexes", self._version) for p in paths]
        name = f"{files}.dataops"
        (self._bucket / name).write_bytes(encode(Contents(f"s3://b/{name}".encode(), listed, None)))
        return f"s3://b/{name}"
