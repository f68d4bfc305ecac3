"""A DataLoader's workers on a bucket."""

import pytest
from records import flat, write_shards


@pytest.mark.filterwarnings(
    "ignore:This DataLoader will create", r"ignore:.*os\.fork\(\) was called"
)
def test_spawned_workers_read_it_and_forked_ones_say_why_not(store):
    data = pytest.importorskip("torch.utils.data")
    from dataops_records.torch import TFRecordLoader

    _, records = write_shards(store.bucket, [7, 9])
    loader = TFRecordLoader("s3://b/", 4)
    spawned = data.DataLoader(loader, None, num_workers=2, multiprocessing_context="spawn")
    assert flat(spawned) == records
    forked = iter(data.DataLoader(loader, None, num_workers=1, multiprocessing_context="fork"))
    with pytest.raises(Exception, match="spawn"):
        next(forked)
    forked._shutdown_workers()  # Left to the collector, this takes five seconds.
