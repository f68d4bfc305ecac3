"""The lines of a formula that do what one op does to one record. `Batch` decides when to use them.

Lines either give exactly what the op gives, or fail: the rows are then computed one by one.
"""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from tensorflow_dataops._vectorize import probes
from tensorflow_dataops._vectorize.columns import Shared
from tensorflow_dataops._vectorize.formulas import NUMBER_TYPES, Line, Operand
from tensorflow_dataops._vectorize.program import BARRIER, Node, Program, Ref, Unsupported

Translator = Callable[..., Operand | list[Operand]]  # Takes the node and its inputs.
TRANSLATORS: dict[str, Translator] = {}

IMAGE_DECODERS = ("DecodeImage", "DecodeJpeg", "DecodePng")
# They make numbers of a string, and so begin a formula.
STRING_DECODERS = (*IMAGE_DECODERS, "DecodeRaw", "DecodeWav", "ParseTensor")
ALIASES = (BARRIER, "Identity", "PreventGradient", "Snapshot", "StopGradient")
BRANCHES = ("If", "StatelessIf")

_FLOATS = (tf.float32, tf.float64)
_COMPUTED = (tf.uint8, tf.int32, tf.int64, *_FLOATS)
_HALVES = (tf.float16, tf.bfloat16)
_MOST_BROADCAST_AXES = 5
_MOST_PLACES = 16


def _translates(op_types: str) -> Callable[[Translator], Translator]:
    def register(function: Translator) -> Translator:
        TRANSLATORS.update(dict.fromkeys(op_types.split(), function))
        return function

    return register


def translate(node: Node, operand: Callable[[Ref], Operand]) -> list[Operand]:
    """An operand for each output of `node`. Raises Unsupported if no lines do its work."""
    takes_text = node.type in (*STRING_DECODERS, *ALIASES, *BRANCHES, "Shape", "Size")
    types = (*NUMBER_TYPES, tf.string) if takes_text else NUMBER_TYPES
    refs = (*node.inputs, *node.outputs)
    if node.type not in TRANSLATORS or any(
        ref.spec.dtype not in types or (ref.shape.rank or 0) > _MOST_BROADCAST_AXES for ref in refs
    ):
        raise Unsupported
    made = TRANSLATORS[node.type](node, *map(operand, node.inputs))
    return made if isinstance(made, list) else [made]


def _need(condition: Any) -> None:
    if not condition:
        raise Unsupported


def _known(node: Node, number: int) -> Any:
    value = node.inputs[number].known()
    _need(value is not None)
    return value.tolist()


def _constant(value: Any, dtype: tf.DType) -> Shared:
    return Shared(tf.constant(value, dtype))


@_translates(" ".join(ALIASES))
def _alias(node: Node, x: Operand) -> Operand:
    return x


@_translates("DecodeRaw")
def _decode_raw(node: Node, text: Operand) -> Line:
    dtype = node.attr("out_type")
    _need(dtype != tf.bool and (node.attr("little_endian") or dtype.size == 1))
    return Line("decode_raw", [text], [dtype.as_datatype_enum])


@_translates("ParseTensor")
def _parse_tensor(node: Node, text: Operand) -> Line:
    _need(node.attr("out_type") != tf.string)
    return Line("parse_tensor", [text], [node.attr("out_type").as_datatype_enum])


@_translates(" ".join(IMAGE_DECODERS))
def _decode_image(node: Node, text: Operand) -> Line:
    """Each of these ops decodes any format."""
    _need(node.specs[0].dtype == tf.uint8 and node.attr("channels") in (0, 1, 3, 4))
    is_fast = True
    if node.type == "DecodeJpeg":
        _need(node.attr("ratio") == 1 and node.attr("fancy_upscaling"))
        _need(node.attr("dct_method") in (b"", b"INTEGER_FAST", b"INTEGER_ACCURATE"))
        is_fast = node.attr("dct_method") != b"INTEGER_ACCURATE"
    _need(probes.jpegs_match())
    return Line("decode_image", [text], [node.attr("channels"), int(is_fast)])


@_translates("DecodeWav")
def _decode_wav(node: Node, text: Operand) -> list[Operand]:
    channels, length = node.attr("desired_channels"), node.attr("desired_samples")
    _need(channels != 0 and length >= -1)
    samples = _cast_line(Line("wav_samples", [text], [channels]), tf.int16, tf.float32)
    samples = Line("multiply", [samples, _constant(2.0**-15, tf.float32)])
    if length >= 0:
        widths = _constant([[0, length], [0, 0]], tf.int64)
        padded = Line("pad", [samples, widths, _constant(0, tf.float32)])
        bounds = (_constant(bound, tf.int64) for bound in ([0, 0], [length, -1]))
        samples = Line("slice", [padded, *bounds])
    return [samples, Line("wav_rate", [text])]


def _cast_line(x: Operand, source: tf.DType, target: tf.DType) -> Operand:
    if source == target:
        return x
    if tf.float32 not in (source, target) and (source in _HALVES or target in _HALVES):
        _need(source.size <= 2)  # Then a float32 holds it exactly.
        return _cast_line(_cast_line(x, source, tf.float32), tf.float32, target)
    _need(source not in (tf.uint32, tf.uint64) and target in (tf.bool, *_COMPUTED, *_HALVES))
    return Line("cast", [x], [target.as_datatype_enum])


@_translates("Cast")
def _cast(node: Node, x: Operand) -> Operand:
    _need(not node.attr("Truncate"))
    return _cast_line(x, node.attr("SrcT"), node.attr("DstT"))


_OF_NUMBERS = {
    "Add": "add",
    "AddV2": "add",
    "Equal": "equal",
    "Less": "less",
    "LessEqual": "less_equal",
    "Maximum": "maximum",
    "Minimum": "minimum",
    "Mul": "multiply",
    "NotEqual": "not_equal",
    "SelectV2": "where",
    "Sub": "subtract",
}
_OF_FLOATS = {
    "Abs": "abs",
    "Div": "divide",
    "IsNan": "is_nan",
    "Neg": "negative",
    "RealDiv": "divide",
    "Square": "square",
}


@_translates(" ".join([*_OF_NUMBERS, *_OF_FLOATS]))
def _arithmetic(node: Node, *operands: Operand) -> Line:
    _need(node.attr("T") in (_FLOATS if node.type in _OF_FLOATS else _COMPUTED))
    return Line((_OF_NUMBERS | _OF_FLOATS)[node.type], operands)


@_translates("Greater GreaterEqual")
def _greater(node: Node, x: Operand, y: Operand) -> Line:
    _need(node.attr("T") in _COMPUTED)
    return Line("less" if node.type == "Greater" else "less_equal", [y, x])


@_translates("ClipByValue")
def _clip(node: Node, x: Operand, low: Operand, high: Operand) -> Line:
    _need(node.attr("T") in _COMPUTED and _known(node, 1) <= _known(node, 2))
    _need(node.inputs[1].shape.rank == node.inputs[2].shape.rank == 0)
    return Line("maximum", [Line("minimum", [x, high]), low])


@_translates("Relu")
def _relu(node: Node, x: Operand) -> Line:
    _need(node.attr("T") in _COMPUTED)
    return Line("maximum", [x, _constant(0, node.attr("T"))])


@_translates("OneHot")
def _one_hot(node: Node, *operands: Operand) -> Line:
    _need(node.attr("axis") in (-1, node.inputs[0].shape.rank))
    return Line("one_hot", operands)


# The ranks of the inputs behind the first. TensorFlow takes some others too.
_LAYOUTS = {
    "ExpandDims": ("expand_dims", [0]),
    "PadV2": ("pad", [2, 0]),
    "Reshape": ("reshape", [1]),
    "ReverseV2": ("reverse", [1]),
    "Slice": ("slice", [1, 1]),
    "Tile": ("tile", [1]),
    "Transpose": ("transpose", [1]),
}


@_translates(" ".join(_LAYOUTS))
def _layout(node: Node, *operands: Operand) -> Line:
    operation, ranks = _LAYOUTS[node.type]
    _need([ref.shape.rank for ref in node.inputs[1:]] == ranks)
    return Line(operation, operands)


@_translates("Pad")
def _pad(node: Node, x: Operand, widths: Operand) -> Line:
    return Line("pad", [x, widths, Shared(tf.zeros([], node.attr("T")))])


@_translates("StridedSlice")
def _strided_slice(node: Node, *operands: Operand) -> Line:
    masks = ("begin", "end", "ellipsis", "new_axis", "shrink_axis")
    return Line("strided_slice", operands, [node.attr(f"{name}_mask") for name in masks])


@_translates("Squeeze")
def _squeeze(node: Node, x: Operand) -> Line:
    return Line("squeeze", [x], node.attr("squeeze_dims"))


@_translates("EnsureShape")
def _ensure_shape(node: Node, x: Operand) -> Operand:
    shape = tf.TensorShape(node.attr("shape"))
    sizes = [-1 if size is None else size for size in (shape if shape.rank else ())]
    return x if shape.rank is None else Line("ensure_shape", [x], sizes)


@_translates("ConcatV2")
def _concat(node: Node, *operands: Operand) -> Line:
    axis = _known(node, len(operands) - 1)
    _need(isinstance(axis, int))
    return Line("concat", operands[:-1], [axis])


@_translates("Pack")
def _stack(node: Node, *operands: Operand) -> Line:
    return Line("stack", operands, [node.attr("axis")])


@_translates("Split")
def _split(node: Node, _: Operand, x: Operand) -> list[Operand]:
    count, axis = node.attr("num_split"), _known(node, 0)
    _need(isinstance(axis, int))
    return [Line("split", [x], [axis, index, count]) for index in range(count)]


@_translates("Unpack")
def _unstack(node: Node, x: Operand) -> list[Operand]:
    count, axis = node.attr("num"), node.attr("axis")
    parts = (Line("split", [x], [axis, index, count]) for index in range(count))
    return [Line("squeeze", [part], [axis]) for part in parts]


@_translates("GatherV2")
def _gather(node: Node, x: Operand, *_: Operand) -> Line:
    """Of a few fixed places, such as the bands of an image."""
    indices, axis, rank = _known(node, 1), _known(node, 2), node.inputs[0].shape.rank
    _need(node.attr("batch_dims") == 0 and node.inputs[1].shape.rank == 1)
    _need(rank and -rank <= axis < rank and 0 < len(indices) <= _MOST_PLACES)
    return Line("concat", [_part(x, rank, axis, index, 1) for index in indices], [axis])


@_translates("SplitV")
def _split_unevenly(node: Node, x: Operand, *_: Operand) -> list[Operand]:
    sizes, axis, shape = _known(node, 1), _known(node, 2), node.inputs[0].shape
    _need(shape.rank and isinstance(axis, int) and min(sizes) >= 0 and sum(sizes) == shape[axis])
    return [_part(x, shape.rank, axis, sum(sizes[:i]), size) for i, size in enumerate(sizes)]


def _part(x: Operand, rank: int, axis: int, start: int, length: int) -> Line:
    begin, size = [0] * rank, [-1] * rank
    begin[axis], size[axis] = start, length
    return Line("slice", [x, _constant(begin, tf.int64), _constant(size, tf.int64)])


@_translates("Fill")
def _fill(node: Node, shape: Operand, value: Operand) -> Line:
    _need([ref.shape.rank for ref in node.inputs] == [1, 0])
    return Line("fill", [value, shape])


@_translates("OnesLike ZerosLike")
def _fill_like(node: Node, x: Operand) -> Line:
    make = tf.ones if node.type == "OnesLike" else tf.zeros
    return Line("fill", [Shared(make([], node.attr("T"))), Line("shape", [x])])


@_translates("Shape Size")
def _shape(node: Node, x: Operand) -> Operand:
    return _cast_line(Line(node.type.lower(), [x]), tf.int64, node.attr("out_type"))


@_translates("ResizeBilinear ResizeNearestNeighbor")
def _resize(node: Node, images: Operand, size: Operand) -> Line:
    numbers = [int(node.attr(name)) for name in ("align_corners", "half_pixel_centers")]
    _need(node.inputs[0].shape[0] == 1)
    if node.type == "ResizeNearestNeighbor":
        _need(numbers == [0, 1])
        return Line("resize_nearest", [images, size], numbers)
    return Line("resize_bilinear", [images, size], numbers)


@_translates(" ".join(BRANCHES))
def _branch(node: Node, condition: Operand, *arguments: Operand) -> list[Operand]:
    _need(node.attr("Tcond") == tf.bool and node.inputs[0].shape.rank == 0)
    _need(node.specs and all(spec.dtype != tf.string for spec in node.specs))
    taken = _branch_lines(Program.of_branch(node, "then_branch"), arguments, condition, 1)
    other = _branch_lines(Program.of_branch(node, "else_branch"), arguments, condition, 0)
    return [Line("either", pair) for pair in zip(taken, other, strict=True)]


def _branch_lines(
    program: Program, arguments: Sequence[Operand], condition: Operand, wanted: int
) -> list[Line]:
    def guarded(x: Operand) -> Line:
        return Line("only_if", [x, condition], [wanted])

    def operand(ref: Ref) -> Operand:
        return Shared(program.run({}, [], [ref])[0]) if ref.node.is_constant else made[ref]

    made: dict[Ref, Operand] = dict(zip(program.arguments, map(guarded, arguments), strict=True))
    for node in program.needed_for(program.outputs):
        _need(not node.effect)
        if not node.is_constant:
            made.update(zip(node.outputs, translate(node, operand), strict=True))
    return [guarded(operand(ref)) for ref in program.outputs]
