"""Ops that split strings into lists, and those behind a record's `tf.RaggedTensor`."""

import tensorflow as tf

from tensorflow_dataops._vectorize import columns
from tensorflow_dataops._vectorize.batch import Call, Lazy, rule
from tensorflow_dataops._vectorize.columns import Column, Partition, Ragged, Stacked
from tensorflow_dataops._vectorize.program import Unsupported


def _vectors(call: Call, number: int) -> Ragged:
    if call.rank(number) != 1:
        raise Unsupported
    return call.ragged(number)


@rule("StringSplit StringSplitV2")
def _split_strings(call: Call) -> list[Lazy]:
    texts = _vectors(call, 0)
    indices, words, _ = call.again_all(texts.values, call.shared(1))
    of_texts = Partition.of_row_ids(indices[:, 0], columns.size_of(texts.values))
    partition = Partition(tf.gather(of_texts.splits, texts.partition.splits))

    def own_indices() -> Column:
        numbers = of_texts.row_ids - tf.gather(texts.partition.starts, partition.row_ids)
        return Ragged(tf.stack([numbers, indices[:, 1]], 1), partition)

    def shapes() -> Column:
        most = tf.math.unsorted_segment_max(of_texts.lengths, texts.partition.row_ids, call.rows)
        return Stacked(tf.stack([texts.partition.lengths, tf.maximum(most, 0)], 1))

    return [own_indices, Ragged(words, partition), shapes]


@rule("UnicodeDecode UnicodeDecodeWithOffsets")
def _decode_unicode(call: Call) -> list[Column]:
    texts = _vectors(call, 0)
    splits, *lists = call.again_all(texts.values)
    own, partition = columns.own_splits(texts.partition, splits)
    return [own, *(Ragged(values, partition) for values in lists)]


def _joined_splits(call: Call, values: Ragged, number: int) -> tuple[tf.Tensor, Partition]:
    """The splits of the joined `values`, from each row's own, and which pieces a row has."""
    own = _vectors(call, number)
    call.require(own.partition.lengths > 0)
    firsts, lasts = (
        tf.cast(tf.gather(own.values, places), tf.int64)
        for places in (own.partition.starts, own.partition.ends - 1)
    )
    call.require(tf.equal(firsts, 0) & tf.equal(lasts, values.partition.lengths))
    lengths = columns.piece_lengths(own)
    call.require(lengths.values >= 0)
    # The kernels may run before the checks, and not all of them check splits.
    splits = Partition.of_lengths(tf.maximum(lengths.values, 0)).splits
    splits = tf.minimum(splits, values.partition.splits[-1])
    return tf.cast(splits, own.values.dtype), lengths.partition


@rule("UnicodeEncode")
def _encode_unicode(call: Call) -> Column:
    codes = _vectors(call, 0)
    splits, pieces = _joined_splits(call, codes, 1)
    return Ragged(call.again(codes.values, splits), pieces)


@rule("StringNGrams")
def _ngrams(call: Call) -> list[Column]:
    words = _vectors(call, 0)
    splits, pieces = _joined_splits(call, words, 1)
    if call.attr("pad_width") != 0:
        raise Unsupported  # It pads an empty list only if another list is not empty.
    grams, splits = call.again_all(words.values, splits)
    own, partition = columns.own_splits(pieces, splits)
    return [Ragged(grams, partition), own]


@rule("RaggedTensorToTensor")
def _pad_pieces(call: Call) -> Column:
    """Of one ragged dimension, which is cut or padded to a fixed length."""
    shape, kinds, values = call.known(0), call.attr("row_partition_types"), call.ragged(1)
    if not isinstance(shape, list) or len(shape) < 2 or shape[1] < 0 or call.rank(2) != 0:
        raise Unsupported("gives a tensor whose shape differs between records")
    if kinds == [b"ROW_SPLITS"]:
        splits, pieces = _joined_splits(call, values, 3)
    elif kinds == [b"FIRST_DIM_SIZE", b"VALUE_ROWIDS"] and call.rank(3) == 0:
        splits, pieces = _splits_of_row_ids(call, values)
    else:
        raise Unsupported

    def padded(flat: tf.Tensor, splits: tf.Tensor, sizes: list[int]) -> tf.Tensor:
        ragged = tf.RaggedTensor.from_row_splits(flat, splits, validate=False)
        return ragged.to_tensor(
            call.shared(2), shape=[None, *(s if s >= 0 else None for s in sizes)]
        )

    dense = padded(values.values, splits, shape[1:])
    if shape[0] < 0:
        return Ragged(dense, pieces)
    return Stacked(padded(dense, pieces.splits, shape))


def _splits_of_row_ids(call: Call, values: Ragged) -> tuple[tf.Tensor, Partition]:
    counts, own = tf.cast(call.stacked(3), tf.int64), _vectors(call, 4)
    call.require(tf.equal(own.partition.splits, values.partition.splits))
    numbers, row_ids = tf.cast(own.values, tf.int64), own.partition.row_ids
    call.require(counts >= 0)
    call.require((numbers >= 0) & (numbers < tf.gather(counts, row_ids)))
    pieces = Partition.of_lengths(tf.maximum(counts, 0))
    numbers += tf.gather(pieces.starts, row_ids)
    call.require(numbers[:-1] <= numbers[1:])
    return Partition.of_row_ids(numbers, pieces.splits[-1]).splits, pieces
