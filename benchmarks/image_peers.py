"""Other ways to a batch of randomly cropped, flipped and normalised JPEGs."""

import ctypes
import io
import math
import os
import random
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from PIL import Image

import dataops_records
from benchmarks.measure import CORES, Run
from benchmarks.peers import dali_indexes
from benchmarks.photos import KEY, LABEL

SIDE, BATCH = 224, 64
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_STORED = {
    KEY: dataops_records.FixedLenFeature([], "bytes"),
    LABEL: dataops_records.FixedLenFeature([], "int64"),
}


def tf_prepare(stored: tf.Tensor) -> tf.Tensor:
    """As TensorFlow's ResNet does it. Its resize is not antialiased, which is the faster kind."""
    begin, size, _ = tf.image.sample_distorted_bounding_box(
        tf.image.extract_jpeg_shape(stored),
        tf.zeros([1, 0, 4]),
        min_object_covered=0,
        aspect_ratio_range=(3 / 4, 4 / 3),
        area_range=(0.08, 1),
        max_attempts=10,
        use_image_if_no_bounding_boxes=True,
    )
    image = tf.io.decode_and_crop_jpeg(stored, tf.concat([begin[:2], size[:2]], 0), 3)
    image = tf.image.resize(tf.image.random_flip_left_right(image), [SIDE, SIDE])
    # TensorFlow broadcasts slowly over a last size of 3.
    scale, shift = np.array([1 / 255 / np.array(STD), -np.array(MEAN) / STD], np.float32)
    return image * np.tile(scale, (SIDE, SIDE, 1)) + np.tile(shift, (SIDE, SIDE, 1))


def bare_decoder(files: Sequence[str], boxes: np.ndarray, data: Path) -> Run:
    """The images are in memory already, and nothing is resized or kept."""
    library = data / "bare_jpeg.so"
    source = Path(__file__).with_name("bare_jpeg.c")
    subprocess.run(["gcc", "-O2", "-fPIC", "-shared", source, "-ljpeg", "-o", library], check=True)
    # TensorFlow has a libjpeg of its own, which must not stand in.
    decode = ctypes.CDLL(str(library), os.RTLD_DEEPBIND).decode_window
    decode.argtypes = [ctypes.c_char_p, ctypes.c_ulong, ctypes.c_void_p, ctypes.c_void_p]
    (batch,) = dataops_records.load(files, len(boxes), features=_STORED)
    whole = boxes.astype(np.int32)
    work = [
        (stored, len(stored), whole.ctypes.data + 16 * n) for n, stored in enumerate(batch[KEY])
    ]

    def decode_all(pending: Any) -> None:
        out = ctypes.create_string_buffer(3 * 2048 * 2048)
        for arguments in pending:
            decode(*arguments, out)

    def run() -> int:
        with ThreadPoolExecutor(CORES) as pool:
            list(pool.map(decode_all, [iter(work)] * CORES))
        return len(whole)

    return run


def dali(files: Sequence[str], count: int) -> Run:
    """On the CPU, with the crop inside the decoder. It checks no CRC."""
    from nvidia.dali import Pipeline, fn, tfrecord, types

    features = {
        KEY: tfrecord.FixedLenFeature((), tfrecord.string, ""),
        LABEL: tfrecord.FixedLenFeature((), tfrecord.int64, 0),
    }
    pipeline = Pipeline(batch_size=BATCH, num_threads=CORES, device_id=None)
    with pipeline:
        columns = fn.readers.tfrecord(path=files, index_path=dali_indexes(files), features=features)
        images = fn.decoders.image_random_crop(columns[KEY], device="cpu", output_type=types.RGB)
        images = fn.crop_mirror_normalize(
            fn.resize(images, size=[SIDE, SIDE]),
            mirror=fn.random.coin_flip(),
            mean=[255 * each for each in MEAN],
            std=[255 * each for each in STD],
            dtype=types.FLOAT,
            output_layout="CHW",
        )
        pipeline.set_outputs(images, columns[LABEL])
    pipeline.build()
    return lambda: sum(len(pipeline.run()[0]) for _ in range(count // BATCH))


def _random_box(width: int, height: int) -> tuple[int, int, int, int]:
    for _ in range(10):
        area, ratio = width * height * random.uniform(0.08, 1), (4 / 3) ** random.uniform(-1, 1)
        across, down = round(math.sqrt(area * ratio)), round(math.sqrt(area / ratio))
        if across <= width and down <= height:
            left, top = random.randint(0, width - across), random.randint(0, height - down)
            return left, top, left + across, top + down
    return 0, 0, width, height


class _PillowImages:
    """The steps of torchvision's transforms. Our reader gives it the records."""

    def __init__(self, files: Sequence[str]) -> None:
        import torch

        self._torch = torch
        self._records = dataops_records.RecordSource(files)
        self._mean, self._std = (255 * torch.tensor(each)[:, None, None] for each in (MEAN, STD))

    def __len__(self) -> int:
        return len(self._records)

    def __getitem__(self, index: int) -> tuple[Any, int]:
        record = tf.train.Example.FromString(self._records[index]).features.feature
        stored = Image.open(io.BytesIO(record[KEY].bytes_list.value[0]))
        image = stored.resize((SIDE, SIDE), Image.Resampling.BILINEAR, _random_box(*stored.size))
        if random.random() < 0.5:
            image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        pixels = self._torch.from_numpy(np.array(image)).permute(2, 0, 1).contiguous().float()
        return pixels.sub_(self._mean).div_(self._std), record[LABEL].int64_list.value[0]


def pillow_loader(files: Sequence[str]) -> Run:
    from torch.utils.data import DataLoader

    loader = DataLoader(_PillowImages(files), BATCH, num_workers=CORES, persistent_workers=True)
    return lambda: sum(len(images) for images, _ in loader)
