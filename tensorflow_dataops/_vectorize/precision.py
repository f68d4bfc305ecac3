"""Finds the float ops that must run for each record, because their last bit matters.

Two things change the last bit. Kernels use vector instructions for the bulk of a tensor and scalar
code for its end, so `log` of a scalar is not always `log` of the same value in a batch. And
Grappler, TensorFlow's graph optimizer, rewrites a map's function: `log(1 + x)` becomes `log1p(x)`.

That is harmless in a float result, but not before an op that jumps: 2.9999998 and 3.0 cast to
different integers. So in `cast(log(x) / c, int32)` the cast needs the exact quotient, the quotient
needs the exact logarithm, and `log` runs for each record. In `cast(x / c, int32)` nothing does,
since one division is rounded alike everywhere.

An op that is in none of the lists below is taken to jump and to round in its own way.
"""

import enum
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
import tensorflow as tf

from tensorflow_dataops._vectorize import probes
from tensorflow_dataops._vectorize.program import BARRIER, Node, Program, Ref
from tensorflow_dataops._vectorize.rules.decoding import DECODERS


class Precision(enum.IntEnum):
    """How closely a float tensor must match the one that the original pipeline computes."""

    ROUNDED = 0
    EQUAL = 1
    SAME_BITS = 2  # Also the sign of a zero, which a division or a string shows.


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_SOURCES = frozenset([*DECODERS, "SparseToDense", BARRIER])
# Grappler may remove these, and then sees the ops on either side as neighbours.
_REMOVABLE = _names("""
    BroadcastTo ExpandDims Identity Neg Pack PreventGradient Reshape Slice Snapshot Squeeze
    StopGradient StridedSlice Transpose
""")
_COPYING = (_SOURCES | _REMOVABLE) | _names("""
    ResizeNearestNeighbor Roll SparseReorder
    BatchDatasetV2 ConcatV2 DeserializeSparse EnsureShape Fill GatherNd GatherV2 LookupTableFindV2
    OneHot Pad PadV2 PaddedBatchDatasetV2 RaggedTensorFromVariant RaggedTensorToTensor
    RaggedTensorToVariant ReverseV2 Select SelectV2 SerializeSparse Split SplitV TensorDataset
    TensorSliceDataset Tile Unpack ZipDataset
""")
_IGNORING_VALUES = _names("Assert OnesLike Rank Shape ShapeN Size ZerosLike")
_SUMS, _PRODUCTS = _names("Add AddV2 BiasAdd Sub"), _names("Div Mul RealDiv")
_ARITHMETIC = _SUMS | _PRODUCTS | _names("Abs Square SquaredDifference")
# Which of 0.0 and -0.0 they return depends on the code path.
_CHOOSING = _names("ClipByValue LeakyRelu Max Maximum Min Minimum Relu Relu6")
_APPROXIMATING = _names("""
    Acos Acosh AddN Asin Asinh Atan Atanh BatchMatMulV2 Cos Cosh Cumprod Cumsum Digamma Einsum Elu
    Erf Erfc Exp Expm1 Inv Lgamma Log Log1p LogSoftmax MatMul Mean Pow Prod Reciprocal
    ResizeBilinear Rsqrt Selu Sigmoid Sin Sinh Softmax Softplus Softsign Sqrt Sum Tan Tanh
""")
_SPECTRAL = _names("Complex ComplexAbs Conj FFT FFT2D IFFT IFFT2D IRFFT Imag RFFT RFFT2D Real")
_CONTINUOUS = _COPYING | _ARITHMETIC | _CHOOSING | _APPROXIMATING | _SPECTRAL
_ROUNDING = _names("Ceil Floor Rint Round Sign")
# They jump, but give the same result for the same values.
_JUMPING = _ROUNDING | _names("""
    ArgMax ArgMin Bucketize Cast CheckNumerics Equal FloorMod Greater GreaterEqual IsFinite IsInf
    IsNan Less LessEqual LowerBound Mod NotEqual UpperBound Where
""")
_DIVIDING = _names("Div Inv Pow RealDiv Reciprocal Rsqrt")
_EXACT = (_COPYING | _IGNORING_VALUES | _ARITHMETIC | _JUMPING) | _names("""
    AsString Bitcast DivNoNan FloorDiv MulNoNan TruncateDiv
""")
_BRANCHING = _names("If StatelessIf")


def may_hold_floats(dtype: tf.DType) -> bool:
    return bool(dtype.is_floating or dtype.is_complex or dtype == tf.variant)


def argument_precisions(program: Program, outputs: Sequence[Precision]) -> list[Precision]:
    """What the arguments need, if the program's outputs need `outputs`."""
    needs = _needs(program, outputs)
    return [needs[ref] for ref in program.arguments]


def ops_to_keep(program: Program, outputs: Sequence[Precision]) -> dict[Node, str]:
    """The nodes that must run as in the original map, each with the reason."""
    needs = _needs(program, outputs)
    reason = "could round differently on a batch, and a later op needs its exact result"
    kept = {
        node: reason
        for node in program.needed_for(program.outputs)
        if not node.is_constant and _could_differ(node, [needs[ref] for ref in node.outputs])
    }
    # What Grappler makes of an op depends on the ops before it, and on which shapes it finds equal.
    for node in reversed(program.nodes):
        for ref in node.inputs if node in kept else ():
            matters = ref.spec.dtype.is_floating or not ref.shape.is_fully_defined()
            if matters and ref.node.op is not None and ref.node.type not in _SOURCES:
                feeds = f"feeds {node.type}, which {reason}" if kept[node] == reason else kept[node]
                kept.setdefault(ref.node, feeds)
    return {node: text for node, text in kept.items() if not node.is_constant}


def rewritten_with(nodes: Iterable[Node]) -> set[Node]:
    """The earlier nodes that Grappler could merge with `nodes`."""
    found, pending = set(), list(nodes)
    while pending:
        for node in (ref.node for ref in pending.pop().inputs if ref.spec.dtype.is_floating):
            if node not in found and node.type in _ARITHMETIC | _REMOVABLE | {"Exp", "Sqrt"}:
                found.add(node)
                pending.append(node)
    return found


def _needs(program: Program, outputs: Sequence[Precision]) -> dict[Ref, Precision]:
    needs: dict[Ref, Precision] = defaultdict(lambda: Precision.ROUNDED)

    def require(refs: Sequence[Ref], precisions: Sequence[Precision]) -> None:
        for ref, precision in zip(refs, precisions, strict=True):
            if may_hold_floats(ref.spec.dtype):
                needs[ref] = max(needs[ref], precision)

    require(program.outputs, outputs)
    for node in reversed(program.needed_for(program.outputs)):
        require(node.inputs, _input_precisions(node, [needs[ref] for ref in node.outputs]))
    return needs


def _branches(node: Node) -> list[Program]:
    return [Program.of_branch(node, name) for name in ("then_branch", "else_branch")]


def _input_precisions(node: Node, outputs: Sequence[Precision]) -> list[Precision]:
    if node.type in _BRANCHING:
        each = zip(*(argument_precisions(b, outputs) for b in _branches(node)), strict=True)
        return [Precision.EQUAL, *map(max, each)]
    needed = max(outputs, default=Precision.ROUNDED)
    if node.type in _IGNORING_VALUES:
        needed = Precision.ROUNDED
    elif node.type in _DIVIDING and needed:
        needed = Precision.SAME_BITS
    elif node.type in _JUMPING and not _widens(node):
        needed = max(needed, Precision.EQUAL)
    elif node.type not in _CONTINUOUS | _JUMPING:
        needed = Precision.SAME_BITS
    return [needed] * len(node.inputs)


def _widens(node: Node) -> bool:
    if node.type != "Cast":
        return False
    return node.attr("DstT").is_floating and node.attr("DstT").size > node.attr("SrcT").size


def _origin(ref: Ref) -> set[str]:
    """The types of the ops that could be next to a user of `ref` once Grappler is done."""
    if ref.node.type not in _REMOVABLE:
        return {ref.node.type}
    return {name for r in ref.node.inputs if r.spec.dtype == ref.spec.dtype for name in _origin(r)}


def _could_differ(node: Node, outputs: Sequence[Precision]) -> bool:
    """Whether `node`, given exact inputs, could miss the precision that its outputs need."""
    if node.type in _BRANCHING:
        return any(ops_to_keep(branch, outputs) for branch in _branches(node))
    floats = [ref for ref in node.inputs if may_hold_floats(ref.spec.dtype)]
    if not floats:
        return False
    before = floats[0].node.type
    # Grappler drops a monotonic op before ArgMax, which changes ties.
    if node.type in ("ArgMax", "ArgMin"):
        return before in _ROUNDING | {"Neg", "Relu", "Relu6"}
    # It also moves a cast past these, and a value out of range depends on its position.
    if node.type == "Cast" and node.attr("DstT").is_integer:
        return before in ("ReverseV2", "Transpose") or floats[0].spec.dtype.is_complex
    needed = max(outputs, default=Precision.ROUNDED)
    if not needed:
        return False
    if any(ref.spec.dtype.is_complex for ref in floats):
        return node.type not in _COPYING
    if any(ref.node.is_constant and _is_rewritten_constant(ref.node) for ref in floats):
        return True
    if node.type == "ResizeBilinear":
        return not probes.resizing_matches()
    if node.type in _CHOOSING:
        return needed == Precision.SAME_BITS and not all(map(_comes_from_sizes, floats))
    return node.type not in _EXACT or _is_regrouped(node)


def _comes_from_sizes(ref: Ref) -> bool:
    """Whether `ref` is made as the scale of an image is, and so is neither negative nor -0.0."""
    node = ref.node
    if (value := ref.known()) is not None:
        return bool(np.all(value > 0))
    if node.type in ("Cast", "StridedSlice", "Unpack"):
        return _comes_from_sizes(node.inputs[0])
    combines = node.type in _PRODUCTS | {"Maximum", "Minimum"} and ref.spec.dtype.is_floating
    return node.type == "Shape" or (combines and all(map(_comes_from_sizes, node.inputs)))


def _is_regrouped(node: Node) -> bool:
    """Whether Grappler could reorder `a + b + c` or `a * b * c`, or factor `a * b + a * c`."""
    origins = [_origin(ref) for ref in node.inputs]
    if node.type in _SUMS:
        return any(o & _SUMS for o in origins) or all(o & _PRODUCTS for o in origins)
    if node.type == "Mul":
        return any("Mul" in o for o in origins)
    return node.type in _PRODUCTS and "Sqrt" in origins[1]


def _is_rewritten_constant(node: Node) -> bool:
    """Constants keep their shapes on a batch, so only Grappler could change one."""
    computed = [ref.node for ref in node.inputs if ref.node.inputs and ref.spec.dtype.is_floating]
    return node.type == "Pow" or bool(computed)
