"""Large tensors and images that are computed in one pass, against TensorFlow's ops."""

import io
import random

import numpy as np
import pytest
import tensorflow as tf
from optimize_checks import assert_equivalent, feature, optimized, seeds
from PIL import Image
from records import write

import tensorflow_dataops as dataops
from tensorflow_dataops._runtime import tf_private
from tensorflow_dataops._runtime.plugin import kernels
from tensorflow_dataops._vectorize import costs, probes
from tensorflow_dataops._vectorize.batched import BatchedProgram
from tensorflow_dataops._vectorize.program import Program

pytestmark = pytest.mark.usefixtures("without_autograph")

COUNT = 27  # Four batches, so that a formula which always declines is given up, with a warning.
TEXT = tf.io.FixedLenFeature([], tf.string)


def example(**values):
    def stored(value):
        if isinstance(value, bytes):
            return feature([value], "bytes")
        return feature(np.ravel(value).tolist(), "float")

    features = {name: stored(value) for name, value in values.items()}
    return tf.train.Example(features={"feature": features}).SerializeToString()


def strings(values):
    return tf.data.Dataset.from_tensor_slices(list(values))


def batched(function, into_batch=True):
    traced, _ = tf_private.trace_as_map(function, tf.TensorSpec([], tf.string))
    return BatchedProgram(Program.of(traced), into_batch=into_batch)


def assert_same_bits(dataset):
    for ours, theirs in zip(optimized(dataset), dataset, strict=True):
        for pair in zip(tf.nest.flatten(ours), tf.nest.flatten(theirs), strict=True):
            np.testing.assert_array_equal(*(tensor.numpy() for tensor in pair), strict=True)


def assert_fused(records, function, end="batch"):
    program = batched(function)
    assert program.fused and not program.rest, program.obstacles
    assert_same_bits(getattr(strings(records).map(function), end)(8))


def picture(number, mode, kind, size=None, **options):
    rng = np.random.default_rng(number)
    pixels = rng.integers(256, size=(*(size or rng.integers(1, 40, 2)), 4), dtype=np.uint8)
    stored = io.BytesIO()
    image = Image.fromarray(pixels)
    (image if "A" in mode else image.convert("RGB")).convert(mode).save(stored, kind, **options)
    return stored.getvalue()


@pytest.fixture(scope="module")
def pictures():
    kinds = [
        ("RGB", "JPEG", {}),
        ("RGB", "JPEG", {"subsampling": 0, "quality": 100}),
        ("RGB", "JPEG", {"subsampling": 1, "progressive": True}),
        ("L", "JPEG", {}),
        *((mode, "PNG", {}) for mode in ("RGB", "RGBA", "L", "LA", "P")),
        ("L", "PNG", {"transparency": 7}),
    ]
    chosen = (kinds[number % len(kinds)] for number in range(COUNT))
    return [picture(n, mode, kind, **options) for n, (mode, kind, options) in enumerate(chosen)]


def colour(text):
    return tf.io.decode_image(text, 3, expand_animations=False)


IMAGES = {
    "normalised": lambda t: (tf.image.resize(colour(t), [17, 23]) / 255 - [0.4, 0.5, 0.6]) / 0.2,
    "floats first": lambda t: tf.image.resize(
        tf.image.convert_image_dtype(tf.io.decode_jpeg(t, 3), tf.float32), [50, 9]
    ),
    "back to bytes": lambda t: tf.cast(tf.image.resize(tf.io.decode_png(t, 3), [8, 8]), tf.uint8),
    "accurate": lambda t: tf.image.resize(
        tf.io.decode_jpeg(t, 3, dct_method="INTEGER_ACCURATE"), [20, 20], "nearest"
    ),
    "old resize": lambda t: tf.compat.v1.image.resize(colour(t), [9, 30], align_corners=True),
    "two views": lambda t: (
        tf.transpose(tf.image.resize(image := colour(t), [8, 8]), [2, 0, 1]),
        tf.cast(tf.image.resize(image[::-1], [5, 3]), tf.bfloat16),
        tf.shape(image),
    ),
    "cropped or padded": lambda t: tf.image.resize_with_crop_or_pad(colour(t), 16, 24),
    "letterbox": lambda t: tf.image.resize_with_pad(colour(t), 48, 64),
    "shorter side": lambda t: tf.image.resize(
        image := colour(t),
        tf.cast((s := tf.cast(tf.shape(image), tf.float32)[:2]) * (9 / tf.reduce_min(s)), tf.int32),
    )[:8, :8],
    "central crop": lambda t: tf.image.resize(tf.image.central_crop(colour(t), 0.8), [12, 12]),
    "upright": lambda t: tf.image.resize(
        tf.cond(
            tf.shape(image := colour(t))[0] < tf.shape(image)[1],
            lambda: tf.transpose(image, [1, 0, 2]),
            lambda: image,
        ),
        [12, 8],
    ),
}


@pytest.mark.parametrize("name", IMAGES)
def test_images_have_tensorflows_pixels(pictures, name):
    assert_fused(pictures, IMAGES[name])


@pytest.mark.parametrize(
    ("mode", "kind", "channels"),
    [("L", "PNG", 1), ("LA", "PNG", 1), ("RGBA", "PNG", 0), ("RGB", "JPEG", 1), ("L", "JPEG", 0)],
)
def test_images_of_one_size_need_no_static_shape(mode, kind, channels):
    records = [picture(number, mode, kind, (9, 14)) for number in range(COUNT)]
    assert_fused(records, lambda t: tf.cast(tf.io.decode_png(t, channels), tf.float32) / 255)


@pytest.mark.parametrize(
    "odd",
    [
        picture(0, "CMYK", "JPEG"),
        picture(0, "1", "PNG"),
        picture(0, "RGB", "BMP"),
        picture(0, "RGB", "JPEG", (30, 30))[:-200],
        picture(0, "RGB", "PNG")[:-5],
        b"",
    ],
    ids=["inks", "one bit", "bitmap", "cut JPEG", "cut PNG", "empty"],
)
def test_unusual_and_bad_images_are_left_to_tensorflow(pictures, odd):
    dataset = strings([*pictures[:12], odd, *pictures[12:]]).map(IMAGES["normalised"]).batch(8)
    assert_equivalent(optimized(dataset), dataset)


def test_what_follows_decides_whether_an_image_is_fused():
    def small(text):
        return tf.image.random_flip_left_right(tf.ensure_shape(colour(text), [8, 8, 3]))

    def large(text):
        return tf.image.random_flip_left_right(tf.ensure_shape(colour(text), [300, 300, 3]))

    def resized(text):
        return tf.image.resize(colour(text), [300, 300])

    def twice(text):
        return tf.math.log(tf.image.resize(image := colour(text), [4, 4])), image

    assert batched(small, into_batch=False).fused
    assert batched(resized).writes_large and not batched(resized).rest
    for program in (batched(large), batched(twice), batched(resized, into_batch=False)):
        assert not program.fused and costs.share(program.batched, program.rest) < 0.1


@pytest.fixture(scope="module")
def arrays():
    def record(rng):
        frames = rng.normal(size=(rng.integers(1, 9), 6, 2)).astype(np.float32)
        frames[frames > 1.5] = np.nan
        return example(
            halves=rng.integers(1 << 16, size=(200, 170), dtype=np.uint16).tobytes(),
            bases=rng.integers(6, size=5000, dtype=np.uint8).tobytes(),
            red=rng.random((130, 130)),
            tensor=tf.io.serialize_tensor(frames).numpy(),
            wav=tf.audio.encode_wav(rng.uniform(-1, 1, (rng.integers(1, 90), 2)), 8000).numpy(),
        )

    return [record(np.random.default_rng(number)) for number in range(COUNT)]


def parse(record):
    features = dict.fromkeys(("halves", "bases", "tensor", "wav"), TEXT)
    red = tf.io.FixedLenFeature([130, 130], tf.float32)
    return tf.io.parse_single_example(record, {**features, "red": red})


def frames_of(p):
    return tf.ensure_shape(tf.io.parse_tensor(p["tensor"], tf.float32), [None, 6, 2])


def five(x):
    length = tf.shape(x)[0]
    fitted = tf.cond(
        length >= 5,
        lambda: tf.slice(x, [length - 5, 0, 0], [5, -1, -1]),
        lambda: tf.concat([x, tf.zeros([5 - length, 6, 2])], 0),
    )
    return tf.reshape(fitted, [5, 12])


ARRAYS = {
    "halves": lambda p: tf.cast(
        tf.reshape(tf.io.decode_raw(p["halves"], tf.float16), [200, 170]), tf.float32
    )[3:-3],
    "one hot": lambda p: tf.one_hot(tf.reshape(tf.io.decode_raw(p["bases"], tf.uint8), [5000]), 4),
    "bands": lambda p: (
        (cube := tf.transpose(tf.stack([p["red"], -p["red"], p["red"] * 3]), [1, 2, 0]))[..., :2],
        tf.gather(cube, [2, 0], axis=-1),
        *tf.split(cube, [100, 30], 1),
        tf.cast(tf.clip_by_value(cube, 0, 1), tf.float16),
        tf.unstack(cube, axis=2)[1] > -0.5,
        p["red"],
    ),
    "cond on a size": lambda p: five(frames_of(p)),
    "gaps": lambda p: tf.where(tf.math.is_nan(x := frames_of(p)), tf.zeros_like(x), x - 0.5),
    "sound": lambda p: (
        tf.audio.decode_wav(p["wav"], 1).audio[:, 0],
        *tf.audio.decode_wav(p["wav"], 2, 40),
    ),
}


@pytest.mark.parametrize("name", ARRAYS)
def test_arrays(arrays, name):
    assert_fused(arrays, lambda record: ARRAYS[name](parse(record)), "padded_batch")


@pytest.mark.parametrize(
    "changes",
    [
        {"halves": b"short"},
        {"halves": None},
        {"halves": [1.0]},
        {"red": [1.0]},
        {"red": b""},
        {"tensor": tf.io.serialize_tensor(tf.zeros([2, 6, 2], tf.int32)).numpy()},
        {"tensor": tf.io.serialize_tensor(tf.zeros([2, 12])).numpy()},
        {"tensor": tf.make_tensor_proto(1.0, shape=[2, 6, 2]).SerializeToString()},
        {"wav": b"RIFF"},
    ],
    ids=range(9),
)
def test_odd_arrays_give_what_tensorflow_gives(arrays, changes):
    def function(record):
        p = parse(record)
        return ARRAYS["halves"](p), five(frames_of(p)), ARRAYS["sound"](p)[1]

    odd = tf.train.Example.FromString(arrays[0])
    for key, value in changes.items():
        del odd.features.feature[key]
        odd.MergeFromString(b"" if value is None else example(**{key: value}))
    dataset = strings([*arrays[:9], odd.SerializeToString()]).map(function).batch(8)
    assert_equivalent(optimized(dataset), dataset)


@pytest.mark.parametrize("size", [784, 4096])
def test_only_long_raw_strings_are_worth_a_formula(size):
    def function(text):
        return tf.reshape(tf.cast(tf.io.decode_raw(text, tf.uint8), tf.float32), [size]) / 255

    program = batched(function)
    assert bool(program.fused) == (size == 4096) and not program.rest
    records = [random.Random(number).randbytes(size) for number in range(COUNT)]
    assert_same_bits(strings(records).map(function).batch(8))
    dataset = strings([*records[:9], bytes(size - 1), bytes(size + 1)]).map(function).batch(8)
    assert assert_equivalent(optimized(dataset), dataset) is tf.errors.InvalidArgumentError


def test_each_record_is_scaled_by_its_own_number():
    def function(text):
        numbers = tf.reshape(tf.cast(tf.io.decode_raw(text, tf.uint8), tf.float32), [3000])
        return (numbers - numbers[0]) * numbers[1] + 2

    records = [bytes([n // 2, n // 3]) + random.Random(n).randbytes(2998) for n in range(COUNT)]
    assert_fused(records, function)


def video(steps):
    lists = {"rgb": {"feature": [feature(step, "bytes") for step in steps]}}
    context = {"id": feature([len(steps)], "int64")}
    return tf.train.SequenceExample(
        context={"feature": context}, feature_lists={"feature_list": lists}
    ).SerializeToString()


def dequantised(record):
    context, lists = tf.io.parse_single_sequence_example(
        record,
        {"id": tf.io.FixedLenFeature([], tf.int64)},
        {"rgb": tf.io.FixedLenSequenceFeature([], tf.string)},
    )
    frames = tf.reshape(tf.cast(tf.io.decode_raw(lists["rgb"], tf.uint8), tf.float32), [-1, 200])
    count = tf.minimum(tf.shape(frames)[0], 4)
    padded = tf.pad(frames[:count] / 64 - 2, [[0, 4 - count], [0, 0]])
    return context["id"], tf.ensure_shape(padded, [4, 200]), count


def test_feature_lists_of_frames():
    rng = random.Random(0)
    records = [video([[rng.randbytes(200)] for _ in range(n % 7)]) for n in range(COUNT)]
    assert_fused(records, dequantised)
    for odd in ([[bytes(200)], [bytes(400)]], [[bytes(200)] * 2], [[]]):
        dataset = strings([*records[:9], video(odd)]).map(dequantised).batch(8)
        assert assert_equivalent(optimized(dataset), dataset) is tf.errors.InvalidArgumentError


def test_the_map_of_load(arrays, tmp_path):
    path = write(tmp_path / "arrays.tfrecord", arrays)
    features = {"red": tf.io.FixedLenFeature([130, 130], tf.float32), "tensor": TEXT}

    def function(p):
        return tf.transpose(p["red"]) * 2, five(frames_of(p))

    expected = strings(arrays).map(parse).map(function).batch(8)
    loaded = dataops.load(path, 8, features=features, map=function)
    for ours, theirs in zip(loaded, expected, strict=True):
        tf.nest.map_structure(np.testing.assert_array_equal, ours, theirs)


def some_axis(rng, x, extra=0):
    return rng.randrange(-x.shape.rank - extra, x.shape.rank + extra)


def some_slice(rng):
    bounds = (rng.choice([None, None, -9, -2, 0, 1, 3]) for _ in range(2))
    return slice(*bounds, rng.choice([1, 1, -1, 2, -3]))


STEPS = [
    lambda rng, x: x[tuple(some_slice(rng) for _ in range(rng.randint(1, x.shape.rank)))],
    lambda rng, x: x[..., None, some_slice(rng)],
    lambda rng, x: tf.transpose(x, rng.sample(range(x.shape.rank), x.shape.rank)),
    lambda rng, x: tf.reverse(x, [some_axis(rng, x)]),
    lambda rng, x: tf.concat([x, x * 2], some_axis(rng, x)),
    lambda rng, x: tf.stack([x - 1, x], some_axis(rng, x, 1)),
    lambda rng, x: tf.pad(
        x, [[rng.randrange(3), rng.randrange(2)] for _ in x.shape], "constant", 5
    ),
    lambda rng, x: tf.reshape(x, rng.choice([[-1], [-1, 1], [2, -1]])),
    lambda rng, x: tf.tile(x, [rng.randint(1, 2) for _ in x.shape]),
    lambda rng, x: tf.split(x, 2, some_axis(rng, x))[1],
    lambda rng, x: tf.cast(x, rng.choice([tf.int32, tf.int64, tf.float64])),
    lambda rng, x: tf.maximum(x, x[..., :1]) + x[::-1],
    lambda rng, x: tf.where(x > 100, x, 3),
]


@pytest.mark.parametrize("seed", seeds(30))
def test_random_chains(seed):
    def function(text):
        rng, steps = random.Random(seed), 0
        x = tf.cast(tf.reshape(tf.io.decode_raw(text, tf.uint8), [6, 50, 4]), tf.int32)
        while steps < 6:
            try:
                made = rng.choice(STEPS)(rng, x)
            except ValueError:
                continue
            if made.shape.rank < 6 and made.shape.num_elements():
                x, steps = made, steps + 1
        return x

    assert_same_bits(
        strings(map(random.Random(seed).randbytes, [1200] * COUNT)).map(function).batch(8)
    )


@pytest.mark.parametrize(
    ("formula", "value", "shape"),
    [
        (["unheard_of 0 :"], 1, [2]),
        (["cast 1 : 1"], 1, [2]),
        (["cast 0 :"], 1, [2]),
        (["cast 0 : 7"], 1, [2]),
        (["decode_raw 0 : 3"], 1, [2]),
        (["only_if 0 0 : 1"], 1, [2]),
        (["split 0 : 0 0 0"], 1, [2]),
        ([], 5, [2]),
        ([], 0, [3]),
        ([], 0, [1 << 50]),
    ],
)
def test_the_kernel_refuses_bad_formulas(formula, value, shape):
    with pytest.raises((tf.errors.InvalidArgumentError, tf.errors.UnimplementedError)):
        kernels.data_ops_compute_rows(
            1,
            [tf.constant([[1, 2]])],
            [],
            result_types=[tf.int32],
            ragged_columns=[False],
            ragged_results=[False],
            formula=formula,
            result_values=[value],
            row_shapes=[shape],
            shapes_only=False,
        )


def test_the_kernels_for_lists_refuse_bad_bounds():
    for starts, ends in ([[-1], [1]], [[0], [4]], [[0, 1], [1]]):
        with pytest.raises(tf.errors.InvalidArgumentError):
            kernels.data_ops_take_ranges([1, 2, 3], starts, ends)
    for splits in ([], [1, 2], [0, 2, 1]):
        with pytest.raises(tf.errors.InvalidArgumentError):
            kernels.data_ops_row_ids(splits)


def test_formulas_are_built_in_graphs_and_saved(pictures, tmp_path):
    def dataset():
        return strings(pictures).map(IMAGES["back to bytes"]).batch(8)

    probes.jpegs_match.cache_clear()
    probes.resizing_matches.cache_clear()
    module = tf.Module()
    module.first = tf.function(lambda: next(iter(optimized(dataset()))), input_signature=[])
    tf.saved_model.save(module, tmp_path)
    assert b"DataOps>ComputeRows" in (tmp_path / "saved_model.pb").read_bytes()
    np.testing.assert_array_equal(tf.saved_model.load(tmp_path).first(), next(iter(dataset())))
    probes.jpegs_match.cache_clear()
    with tf.Graph().as_default():
        assert batched(IMAGES["normalised"]).fused


def test_a_batch_function_has_each_constant_once():
    def function(text):
        numbers = tf.io.decode_raw(text, tf.int16, little_endian=False)
        return numbers[:1] + 1, numbers[1:] + 1, tf.cast(numbers, tf.float32) + 1

    graph = batched(function)._batch_function.concrete.graph
    constants = [op for op in graph.get_operations() if op.type == "Const"]
    values = [op.get_attr("value").SerializeToString() for op in constants if not op.control_inputs]
    assert len(values) == len(set(values)) > 3
    assert_same_bits(strings([bytes(range(8))] * COUNT).map(function).batch(8))


def test_captured_tensors_of_one_value_stay_apart():
    first, second = tf.constant(1), tf.constant(1)

    def function(text):
        length = tf.strings.length(text)
        return (length + first) * second + 1

    assert not batched(function).rest
    assert_same_bits(strings([bytes(n) for n in range(COUNT)]).map(function).batch(8))
