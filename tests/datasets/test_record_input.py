import pytest
import tensorflow as tf
from records import every_compression, flip, header, numbered, write, write_shards

import tensorflow_dataops as dataops

errors = tf.errors


def stream(pattern, op=dataops.raw_ops.RecordInput, **attributes):
    """A function with a stream of its own."""
    traced = tf.function(lambda: op(file_pattern=str(pattern), **attributes), autograph=False)
    return lambda: traced().numpy().tolist()


@every_compression
@pytest.mark.parametrize("buffer, parallelism", [(1, 1), (7, 3), (-1, 16)])
def test_each_record_comes_once_an_epoch(tmp_path, compression, buffer, parallelism):
    _, records = write_shards(tmp_path, [9, 0, 20, 1], compression)
    attributes = {
        "file_buffer_size": buffer,
        "file_parallelism": parallelism,
        "compression_type": compression,
        "batch_size": 20,
    }
    for op in (dataops.raw_ops.RecordInput, tf.raw_ops.RecordInput):
        draw = stream(tmp_path / "*", op, **attributes)
        seen = draw() + draw() + draw()
        assert sorted(seen[:30]) == sorted(seen[30:]) == sorted(records)


def test_one_seed_gives_one_order(tmp_path):
    write_shards(tmp_path, [500] * 6, size=500)

    def order(seed):
        return stream(tmp_path / "*", file_random_seed=seed, file_buffer_size=99, batch_size=6000)()

    first = order(0)
    assert first[:3000] != first[3000:]
    assert all(order(0) == first for _ in range(4))
    assert order(-1) != first


def test_the_order_is_pinned(tmp_path):
    write_shards(tmp_path, [4, 4, 4])
    draw = stream(tmp_path / "*", file_buffer_size=4, file_parallelism=2, batch_size=12)
    assert list(map(int, draw())) == [1, 6, 0, 5, 4, 8, 2, 10, 7, 9, 3, 11]


def test_the_shift_ratio_rotates_the_files(tmp_path):
    write_shards(tmp_path, [1] * 8)

    def order(ratio):
        one_by_one = {"file_buffer_size": 1, "file_parallelism": 1, "batch_size": 8}
        return stream(tmp_path / "*", file_shuffle_shift_ratio=ratio, **one_by_one)()

    assert order(0.3) == order(0.0)[2:] + order(0.0)[:2]
    assert order(1.0) == order(-0.5) == order(float("nan")) == order(0.0)


def test_each_epoch_matches_every_pattern_again(tmp_path):
    (path,), records = write_shards(tmp_path, [2])
    draw = stream(f"{path},{tmp_path}/none/*,{tmp_path}/*", batch_size=4)
    assert sorted(draw()) == sorted(records * 2)
    write(tmp_path / "later", numbered(4, first=2))
    assert sorted(draw() + draw()) == sorted(records + numbered(6))


def test_eager_calls_share_a_stream_and_sessions_do_not(tmp_path):
    (path,), records = write_shards(tmp_path, [6])

    def batch():
        return dataops.raw_ops.RecordInput(file_pattern=path, batch_size=3)

    eager = [batch().numpy().tolist() for _ in range(2)]
    assert sorted(eager[0] + eager[1]) == records
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        node = batch()
        assert node.shape == [3]
        assert [session.run(node).tolist() for _ in range(2)] == eager


def test_long_patterns_that_differ_in_the_middle_stay_apart(tmp_path):
    for name in "ab":
        folder = tmp_path / ("x" * 100 + name + "x" * 100)
        folder.mkdir()
        path = write(folder / "data", [name.encode()])
        assert dataops.raw_ops.RecordInput(file_pattern=path, batch_size=1) == [name.encode()]


@pytest.mark.parametrize(
    "attribute, value",
    [
        ("file_buffer_size", 0),
        *[("file_parallelism", value) for value in (0, -1, 2**31, 2**32)],
        *[("batch_size", value) for value in (-1, 2**40)],
        ("compression_type", "AUTO"),
    ],
)
def test_refuses_bad_attributes(attribute, value):
    with pytest.raises(errors.InvalidArgumentError, match=attribute):
        dataops.raw_ops.RecordInput(file_pattern="a", **{attribute: value})


def test_an_empty_batch(tmp_path):
    (path,), _ = write_shards(tmp_path, [1])
    assert stream(path, batch_size=0)() == []


def test_errors_name_their_cause_and_persist(tmp_path):
    (empty, flipped), _ = write_shards(tmp_path, [0, 3])
    flip(flipped, 29)
    (tmp_path / "cut").write_bytes(header(5)[:7])
    (tmp_path / "huge").write_bytes(header(2**40))
    for pattern, error, text in [
        (tmp_path / "none*", errors.NotFoundError, "none"),
        ("", errors.NotFoundError, "no file"),
        (tmp_path, errors.FailedPreconditionError, tmp_path.name),
        (empty, errors.InvalidArgumentError, "all empty"),
        (flipped, errors.DataLossError, flipped),
        (tmp_path / "cut", errors.DataLossError, "truncated"),
        (tmp_path / "huge", errors.DataLossError, "truncated"),
    ]:
        draw = stream(pattern)
        for _ in range(2):
            with pytest.raises(error, match=text):
                draw()
