"""Rows whose records and counts lie in a bucket."""

import numpy as np
import pytest
from steps import all_rows, write_steps

import dataops_records as records

TOKEN = {"ids": records.ArrayFeature([], "uint16")}


@pytest.mark.parametrize(
    "size, make",
    [
        (1000, lambda files, **options: records.pack(files, TOKEN, 256, **options)),
        (
            300_000,
            lambda files, **options: records.sliding_windows(
                files, TOKEN, 16, stride=999, **options
            ),
        ),
    ],
    ids=["pack", "long episodes"],
)
def test_a_shuffled_epoch_fetches_the_data_once(store, size, make):
    rng = np.random.default_rng(0)
    for number in range(2):
        lengths = rng.integers(size // 4, size, 3_000_000 // size)
        write_steps(store.bucket / f"{number}.tfrecord", ids=[rng.bytes(2 * n) for n in lengths])
    local = sorted(store.bucket.glob("*.tfrecord"))
    make("s3://b/*.tfrecord", index_dir="s3://b/indexes")

    store.sent.clear()
    options = {"shuffle": True, "window_bytes": 2**20}
    batch = all_rows(make("s3://b/*.tfrecord", index_dir="s3://b/indexes"), **options)
    assert sum(store.sent) < 1.1 * sum(path.stat().st_size for path in local)
    np.testing.assert_equal(batch, all_rows(make(local), **options))
