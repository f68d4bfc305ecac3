"""Draws how well each shuffle mixes data that is sorted by label: `python -m benchmarks.mixing`."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf
from matplotlib.figure import Figure

import dataops_records

_FILES, _RECORDS, _LABELS, _BATCH = 64, 640_000, 100, 256
_WINDOW_BYTES = 2**20  # About as much as the 10,000 records of stock's buffer.
_SHARDS = (1, 8, 64)

# The records that one of some shards gets in an epoch.
Order = Callable[[Sequence[str], int, int], np.ndarray]


def _stock(files: Sequence[str], index: int, count: int) -> np.ndarray:
    names = tf.data.Dataset.from_tensor_slices(list(files)).shuffle(_FILES, seed=0)
    records = names.shard(count, index).interleave(tf.data.TFRecordDataset, cycle_length=16)
    return records.shuffle(10_000, seed=0).batch(_RECORDS).get_single_element().numpy()


def _ours(shuffle: bool | str) -> Order:
    def order(files: Sequence[str], index: int, count: int) -> np.ndarray:
        batches = dataops_records.load(
            files,
            _BATCH,
            shuffle=shuffle,
            shard=(index, count),
            window_bytes=_WINDOW_BYTES,
            index_dir=Path(files[0]).parent / "indexes",
        )
        return np.concatenate(list(batches))

    return order


_ORDERS = {
    "stock: 16 files, shuffle(10_000)": _stock,
    "shuffle=True": _ours(True),
    'a true permutation: "global"': _ours("global"),
}


def _write(folder: str) -> list[str]:
    files = [f"{folder}/{number}.tfrecord" for number in range(_FILES)]
    labels = np.arange(_RECORDS) * _LABELS // _RECORDS
    for path, own in zip(files, np.split(labels, _FILES), strict=True):
        with tf.io.TFRecordWriter(path) as writer:
            for label in own:
                writer.write(bytes([label]) * 100)
    return files


def _counts(records: np.ndarray) -> np.ndarray:
    """How often each label is in each full batch."""
    labels = np.array([record[0] for record in records[: len(records) // _BATCH * _BATCH]])
    return np.array([np.bincount(batch, minlength=_LABELS) for batch in labels.reshape(-1, _BATCH)])


def main() -> None:
    figure = Figure(figsize=(9, 6.2), layout="constrained")
    grid = figure.subplots(len(_SHARDS), len(_ORDERS), sharey=True)
    with tempfile.TemporaryDirectory() as folder:
        files = _write(folder)
        for row, count in zip(grid, _SHARDS, strict=True):
            for axes, (name, order) in zip(row, _ORDERS.items(), strict=True):
                shards = [_counts(order(files, index, count)) for index in range(count)]
                in_batch = np.mean([(shard > 0).sum(axis=1).mean() for shard in shards])
                in_epoch = min(shard.any(axis=0).sum() for shard in shards)
                axes.imshow(shards[0].T, "Oranges", aspect="auto", origin="lower", vmin=0, vmax=8)
                figures = f"{in_batch:.0f} labels a batch; {in_epoch} in the worst shard"
                axes.set_title(f"{name}\n{figures}" if count == 1 else figures, fontsize=9)
                print(f"{count} shard(s), {name}: {figures}")
            row[0].set_ylabel(f"{count} shard{'s' * (count > 1)}\nlabel")
    figure.supxlabel("the first shard's batches, over one epoch", fontsize=10)
    figure.savefig("docs/mixing.png", dpi=80, metadata={"Software": None})


if __name__ == "__main__":
    main()
