"""How large an op's tensors are, and roughly how long TensorFlow takes over it for one record."""

from collections.abc import Iterable

from tensorflow_dataops._vectorize.program import Node, Ref

# A batch of larger rows would fall out of the cache between ops, and a call costs little beside.
_MOST_ROW_BYTES = 64 << 10
_BYTES_A_MICROSECOND = 4000
# For ops whose tensors have no static size: on a photograph, or on some seconds of sound.
_MICROSECONDS = {
    **dict.fromkeys(("DecodeAndCropJpeg", "DecodeImage", "DecodeJpeg", "DecodeWebP"), 1000),
    **dict.fromkeys(("DecodeGif", "DecodePng", "ScaleAndTranslate"), 2000),
    **dict.fromkeys(("ResizeArea", "ResizeBicubic", "ResizeBilinear"), 300),
    **dict.fromkeys(("AudioSpectrogram", "FFT", "Mfcc", "RFFT"), 500),
    **dict.fromkeys(("EagerPyFunc", "PyFunc", "PyFuncStateless"), 200),
    **dict.fromkeys(("DecodeWav", "StatelessWhile", "While"), 100),
}


def row_bytes(ref: Ref) -> int | None:
    count = ref.shape.num_elements()
    return None if count is None else count * ref.spec.dtype.size


def is_large(ref: Ref) -> bool:
    return (row_bytes(ref) or 0) > _MOST_ROW_BYTES


def microseconds(node: Node) -> float:
    """Good for telling which ops of a map take its time, and for no more."""
    if node.is_constant:
        return 0
    sizes = [row_bytes(ref) for ref in node.outputs]
    copying = len(sizes) + sum(filter(None, sizes)) / _BYTES_A_MICROSECOND
    if node.type not in _MICROSECONDS:
        return copying
    return _MICROSECONDS[node.type] if None in sizes or not sizes else 20 * copying


def share(part: Iterable[Node], rest: Iterable[Node]) -> float:
    """The fraction of the time of both that `part` takes."""
    own, other = (sum(map(microseconds, nodes)) for nodes in (part, rest))
    return own / (own + other) if other else 1.0
