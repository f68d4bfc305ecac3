"""The pixels of an ImageFeature, with Pillow as the oracle."""

import io
import struct

import ml_dtypes
import numpy as np
import pytest
from pictures import (
    by_pillow,
    decoded,
    encoded,
    examples,
    mean_error,
    picture,
    png_chunk,
    png_of,
    write_images,
)
from PIL import Image

import dataops_records as records
from dataops_records import CenterCrop, ImageFeature, Letterbox, RandomResizedCrop

RGB, RGBA = picture(45, 67), picture(45, 67, channels=4)


def ycck():
    """Adobe's marker says how the four components are to be read."""
    stored = bytearray(encoded(RGB, mode="CMYK"))
    stored[stored.index(b"Adobe") + 11] = 2
    return bytes(stored)


def interlaced(pixels):
    passes = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2)]
    rows = [
        row for y, x, down, across in [*passes, (1, 0, 2, 1)] for row in pixels[y::down, x::across]
    ]
    return png_of(b"".join(b"\0" + row.tobytes() for row in rows), *pixels.shape, interlaced=True)


def rotated():
    exif = Image.Exif()
    exif[0x0112] = 6
    return encoded(RGB, exif=exif)


STORED = {
    "JPEG 4:4:4": lambda: encoded(RGB, subsampling=0),
    "JPEG 4:2:2": lambda: encoded(RGB, subsampling=1),
    "JPEG 4:2:0": lambda: encoded(RGB, subsampling=2),
    "grey JPEG": lambda: encoded(RGB, mode="L"),
    "CMYK JPEG": lambda: encoded(RGB, mode="CMYK"),
    "YCCK JPEG": ycck,
    "progressive JPEG": lambda: encoded(RGB, progressive=True),
    "JPEG with restarts": lambda: encoded(RGB, restart_marker_blocks=3),
    "JPEG with bytes after it": lambda: encoded(RGB) + b"\0\xff trailer",
    "JPEG with stray bytes": lambda: encoded(RGB)[:-2] + b"\0" * 30 + b"\xff\xd9",
    "JPEG with an orientation": rotated,
    "PNG": lambda: encoded(RGB, "PNG"),
    "PNG with alpha": lambda: encoded(RGBA, "PNG"),
    "grey PNG": lambda: encoded(RGB, "PNG", "L"),
    "grey PNG with alpha": lambda: encoded(RGBA, "PNG", "LA"),
    "1-bit PNG": lambda: encoded(RGB, "PNG", "1"),
    "palette PNG": lambda: encoded(RGB, "PNG", "P"),
    "palette PNG with transparency": lambda: encoded(RGB, "PNG", "P", transparency=100),
    "PNG with a transparent colour": lambda: encoded(
        RGB, "PNG", transparency=(*RGB[3, 3].tolist(),)
    ),
    "interlaced PNG": lambda: interlaced(RGB),
    "PNG with bytes after it": lambda: encoded(RGB, "PNG") + b"trailer",
    "WebP": lambda: encoded(RGB, "WEBP"),
    "lossless WebP with alpha": lambda: encoded(RGBA, "WEBP", lossless=True),
}


@pytest.mark.parametrize("kind", STORED)
def test_with_no_resize_pixels_are_pillows(kind):
    stored = STORED[kind]()
    for channels in (1, 3, 4):
        np.testing.assert_array_equal(
            decoded([stored], None, channels)[0], by_pillow(stored, channels)
        )


@pytest.mark.parametrize("kind", STORED)
def test_a_crop_with_no_resize_has_pillows_pixels(kind, tmp_path):
    stored, area = STORED[kind](), 20 * 20 / (45 * 67)
    crop = RandomResizedCrop(scale=(area, area), ratio=(1, 1))
    features = {"image": ImageFeature((20, 20), crop=crop, flip=True, geometry=True)}
    (batch,) = records.load(write_images(tmp_path / "a", [stored] * 60), 60, features=features)
    for ours, box, flipped in zip(
        batch["image"], batch["image/box"], batch["image/flipped"], strict=True
    ):
        np.testing.assert_array_equal(ours, by_pillow(stored, box=box, flipped=flipped))


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("width", [1, 2, 33])
def test_every_png_filter(channels, width):
    rng = np.random.default_rng(channels)
    rows = rng.choice([0, 1, 2, 127, 128, 254, 255], (60, 1 + width * channels)).astype(np.uint8)
    for first in range(5):
        rows[:, 0] = [first, *rng.integers(5, size=59)]
        stored = png_of(rows.tobytes(), 60, width, channels)
        np.testing.assert_array_equal(
            decoded([stored], None, channels)[0], by_pillow(stored, channels)
        )


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_sixteen_bits(channels):
    pixels = np.random.default_rng(0).integers(2**16, size=(6, 8, channels), dtype=np.uint16)
    stored = png_of(
        b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels), 6, 8, channels, 16
    )
    np.testing.assert_array_equal(decoded([stored], None, channels, dtype="uint16")[0], pixels)
    np.testing.assert_array_equal(decoded([stored], None, channels)[0], pixels >> 8)
    halved = decoded([stored], (3, 4), channels, dtype="uint16", interpolation="nearest")[0]
    np.testing.assert_array_equal(halved, pixels[1::2, 1::2])


def test_eight_bits_widen_to_sixteen():
    assert (decoded([encoded(RGB, "PNG")], dtype="uint16")[0] == RGB.astype(int) * 257).all()


@pytest.mark.parametrize("bits", [2, 8])
def test_a_palette_with_one_channel_and_nearest_is_a_mask(bits):
    labels = np.random.default_rng(0).integers(4, size=(30, 50), dtype=np.uint8)
    mask = Image.fromarray(labels)
    mask.putpalette([9, 200, 30, 255, 0, 0, 0, 0, 255, 80, 80, 80])
    mask.save(out := io.BytesIO(), "PNG", bits=bits, transparency=0)
    for size in [(30, 50), (17, 23), (70, 64)]:
        for dtype in ("uint8", "uint16"):
            ours = decoded([out.getvalue()], size, 1, interpolation="nearest", dtype=dtype)
            np.testing.assert_array_equal(ours[0, ..., 0], mask.resize(size[::-1], Image.NEAREST))


@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic", "nearest"])
@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
def test_a_resize_is_within_a_level_of_pillows(format, interpolation, tmp_path):
    sizes = [(375, 500), (700, 520), (40, 30), (1, 1), (3, 400)]
    images = [encoded(picture(*size, seed), format, quality=95) for seed, size in enumerate(sizes)]
    for size in [(224, 224), (40, 56), (1, 1)]:
        spec = ImageFeature(
            size, crop=RandomResizedCrop(), flip=True, interpolation=interpolation, geometry=True
        )
        path = write_images(tmp_path / str(size), images)
        for batch in records.load(
            path, 5, features={"x": ImageFeature(**vars(spec) | {"key": "image"})}, epochs=2
        ):
            for stored, ours, box, flipped in zip(
                images, batch["x"], batch["x/box"], batch["x/flipped"], strict=True
            ):
                expected = by_pillow(stored, 3, box, size, interpolation, flipped)
                limit = 0 if interpolation == "nearest" else 1.01 if size == (1, 1) else 0.9
                assert mean_error(ours, expected) <= limit, (size, box)


@pytest.mark.parametrize("size", [(300, 256), (150, 128), (75, 64), (50, 42), (37, 32), (25, 21)])
def test_a_photograph_is_within_a_level_of_pillows(size):
    stored = pytest.importorskip("matplotlib.cbook").get_sample_data("grace_hopper.jpg").read()
    for interpolation in ("bilinear", "bicubic"):
        expected = by_pillow(stored, size=size, interpolation=interpolation)
        assert mean_error(decoded([stored], size, interpolation=interpolation)[0], expected) < 1


@pytest.mark.parametrize("channels", [1, 2, 4])
def test_other_channels_resize_as_pillows_do(channels):
    stored = encoded(np.maximum(RGBA, [0, 0, 0, 120]).astype(np.uint8), "PNG")
    assert (
        mean_error(
            decoded([stored], (20, 31), channels)[0], by_pillow(stored, channels, size=(20, 31))
        )
        < 1
    )


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("channels_first", [False, True])
def test_floats_are_normalised(channels, channels_first):
    stored = encoded(RGBA, "PNG")
    mean, std = [0.485, 0.456, 0.406, 0][:channels], [0.229, 0.224, 0.225, 2][:channels]
    expected = (by_pillow(stored, channels) / 255 - mean) / std
    expected = expected.transpose(2, 0, 1) if channels_first else expected
    options = {"channels": channels, "mean": mean, "std": std, "channels_first": channels_first}
    wide = decoded([stored], dtype="float32", **options)[0]
    np.testing.assert_allclose(wide, expected, atol=1e-6)
    for dtype in (np.float16, ml_dtypes.bfloat16):
        narrow = decoded([stored], dtype=dtype, **options)[0]
        assert narrow.dtype == dtype and narrow.tobytes() == wide.astype(dtype).tobytes()


def with_geometry(stored, size, **options):
    features = {"image": ImageFeature(size, geometry=True, **options)}
    return records.parse_example(examples(image=[stored])[0], features)


def test_a_center_crop_is_a_fraction_of_the_largest_box():
    stored = encoded(picture(100, 300), "PNG")
    row = with_geometry(stored, (20, 40), crop=CenterCrop(fraction=0.8))
    assert row["image/box"].tolist() == [10, 70, 80, 160]
    assert row["image/source_size"].tolist() == [100, 300] and not row["image/flipped"]
    assert mean_error(row["image"], by_pillow(stored, box=row["image/box"], size=(20, 40))) < 1


@pytest.mark.parametrize("turns", [0, 1])
def test_a_letterbox_keeps_proportions(turns):
    stored = encoded(np.rot90(picture(100, 200), turns), "PNG")
    row = with_geometry(stored, (40, 40), crop=Letterbox(), fill=(1, 2, 3))
    assert row["image/box"].tolist() == ([0, -50, 200, 200] if turns else [-50, 0, 200, 200])
    pixels = np.rot90(row["image"], -turns)
    assert (pixels[:10] == [1, 2, 3]).all() and (pixels[30:] == [1, 2, 3]).all()
    expected = by_pillow(stored, size=(40, 20) if turns else (20, 40))
    assert mean_error(pixels[10:30], np.rot90(expected, -turns)) < 1


def test_a_flip_mirrors_a_whole_letterbox(tmp_path):
    path = write_images(tmp_path / "a", [encoded(picture(90, 31))] * 8)
    spec = ImageFeature(
        (32, 32), crop=Letterbox(), flip=True, fill=255, dtype="float32", geometry=True
    )
    (batch,) = records.load(path, 8, features={"image": spec})
    flipped = batch["image/flipped"]
    np.testing.assert_array_equal(batch["image"][flipped][0, :, ::-1], batch["image"][~flipped][0])
    assert batch["image"][0, 0, 0].tolist() == [1, 1, 1]


def huge_png():
    header = struct.pack(">IIBBBBB", 60_000, 60_000, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + png_chunk(b"IHDR", header)


def huge_jpeg():
    stored = bytearray(encoded(RGB))
    struct.pack_into(">HH", stored, stored.index(b"\xff\xc0") + 5, 60_000, 60_000)
    return bytes(stored)


def animation():
    frames = [Image.fromarray(RGB), Image.fromarray(255 - RGB)]
    frames[0].save(out := io.BytesIO(), "WEBP", save_all=True, append_images=frames[1:])
    return out.getvalue()


@pytest.mark.parametrize(
    "make, message",
    [
        (bytes, "not a JPEG, PNG or WebP image: it is empty"),
        (lambda: encoded(RGB, "GIF"), "begins with the bytes 47 49 46"),
        (lambda: encoded(RGB)[:900] + b"\xff\xd9", "premature end"),
        (huge_png, "claims 60000 by 60000 pixels"),
        (huge_jpeg, "claims 60000 by 60000 pixels"),
        (lambda: png_of(b"\5\0", 1, 1, 1), "filter"),
        (lambda: png_of(b"\0\0", 2, 1, 1), "Not enough image data"),
        (animation, "animation"),
    ],
)
def test_a_bad_image_is_explained(make, message):
    with pytest.raises(ValueError, match=f"row 1: feature 'image' .*{message}"):
        decoded([encoded(RGB), make()], (8, 8))


@pytest.mark.parametrize("kind", ["JPEG 4:2:0", "progressive JPEG", "PNG", "palette PNG", "WebP"])
def test_a_truncated_image_is_refused_wherever_its_crop_lies(kind):
    stored = STORED[kind]()
    for length in [*range(1, len(stored) - 30, 37), len(stored) - 20]:
        with pytest.raises(ValueError, match="feature 'image'"):
            decoded([stored[:length]], (4, 4), crop=CenterCrop(fraction=0.1))


def test_images_of_their_own_size_must_agree():
    with pytest.raises(
        ValueError, match="no `size`.*row 1 has 8 by 9 pixels, and row 0 has 45 by 67"
    ):
        decoded([encoded(RGB), encoded(picture(8, 9))])


@pytest.mark.parametrize(
    "options, message",
    [
        ({"size": 224}, "height, width"),
        ({"size": (0, 4)}, "side"),
        ({"size": (2**15, 2**15)}, "2\\^28"),
        ({"size": (2**62, 1)}, "65535"),
        ({"channels": 5}, "1, 2, 3 or 4"),
        ({"crop": CenterCrop()}, "needs a size"),
        ({"size": (4, 4), "crop": CenterCrop}, "`crop` must be"),
        ({"size": (4, 4), "crop": CenterCrop(fraction=1.5)}, "fraction"),
        ({"size": (4, 4), "crop": RandomResizedCrop(scale=(1, 0.5))}, "scale"),
        ({"size": (4, 4), "crop": RandomResizedCrop(ratio=(0, 1))}, "ratio"),
        ({"interpolation": "lanczos"}, "bilinear"),
        ({"dtype": "int32"}, "uint8, uint16"),
        ({"mean": 0.5}, "float dtype"),
        ({"dtype": "float32", "mean": (0.5, 0.5)}, "1 or 3"),
        ({"dtype": "float32", "std": 0}, "std cannot be 0"),
        ({"dtype": "float32", "mean": float("nan")}, "finite"),
        ({"fill": 256}, "0 to 255"),
        ({"flip": "horizontal"}, "True or False"),
        ({"like": "other"}, "must name another"),
        ({"like": "image"}, "no `like` itself"),
    ],
)
def test_a_bad_spec_names_its_feature(options, message):
    with pytest.raises((TypeError, ValueError), match=f"feature 'image'.*{message}"):
        decoded([encoded(RGB)], **options)


@pytest.mark.parametrize("options", [{"flip": True}, {"crop": RandomResizedCrop()}])
def test_parse_example_has_nothing_to_draw_from(options):
    with pytest.raises(ValueError, match="only `load`"):
        decoded([encoded(RGB)], (4, 4), **options)
