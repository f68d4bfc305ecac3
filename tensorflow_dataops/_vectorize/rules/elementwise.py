"""Ops that treat each value by itself, and so cannot tell where a record ends."""

from collections.abc import Callable, Sequence

import tensorflow as tf

from tensorflow_dataops._vectorize.batch import Call, rule
from tensorflow_dataops._vectorize.columns import Column, Ragged, Shared, Stacked
from tensorflow_dataops._vectorize.program import BARRIER, Unsupported


def on_values(column: Column, function: Callable[[tf.Tensor], tf.Tensor]) -> Column:
    """Applies a function that leaves the first dimension alone."""
    if isinstance(column, Ragged):
        return column.with_values(function(column.values))
    return type(column)(function(column.tensor))


def on_input(call: Call, number: int) -> Column:
    """Runs the op on the values of one input. The others must be the same for all records."""
    others = [None if i == number else call.shared(i) for i in call.numbers]
    return on_values(call[number], lambda x: call.again(*others[:number], x, *others[number + 1 :]))


@rule("""
    Abs Acos Acosh AsString Asin Asinh Atan Atanh Bucketize Ceil CheckNumerics ComplexAbs Cos
    Cosh DecodeBase64 DecodeCompressed DecodePaddedRaw Digamma Elu EncodeBase64 Erf Erfc Exp Expm1
    Floor Imag Inv Invert IsFinite IsInf IsNan LeakyRelu Lgamma Log Log1p LogicalNot Neg OnesLike
    PopulationCount Real Reciprocal RegexFullMatch RegexReplace Relu Relu6 Rint Round Rsqrt Selu
    Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Square StaticRegexFullMatch StaticRegexReplace
    StringLength StringLower StringStrip StringToHashBucket StringToHashBucketFast
    StringToHashBucketStrong StringToNumber StringUpper Tan Tanh UnicodeScript UnicodeTranscode
    ZerosLike
""")
def _each_value(call: Call) -> Column:
    return on_input(call, 0)


# EnsureShape needs no op here, since `Batch` checks every column against its node's shape.
@rule(f"{BARRIER} EnsureShape Identity PreventGradient Snapshot StopGradient")
def _unchanged(call: Call) -> Column:
    return call[0]


@rule("ClipByValue Substr")
def _with_scalars(call: Call) -> Column:
    if any(call.rank(number) for number in call.numbers[1:]):
        raise Unsupported
    return on_input(call, 0)


@rule("BiasAdd LogSoftmax Softmax")
def _along_last_axis(call: Call) -> Column:
    if call.rank(0) < 1 + isinstance(call[0], Ragged) or (
        call.node.type == "BiasAdd" and call.attr("data_format") != b"NHWC"
    ):
        raise Unsupported
    return on_input(call, 0)


@rule("Bitcast")
def _bitcast(call: Call) -> Column:
    joins_values = call.attr("T").size < call.attr("type").size
    if joins_values and call.rank(0) < 1 + isinstance(call[0], Ragged):
        raise Unsupported
    return on_input(call, 0)


@rule("LookupTableFindV2")
def _look_up(call: Call) -> Column:
    # A table whose keys are vectors would take a dimension away.
    rank = call.node.outputs[0].shape.rank
    if call.rank(2) > 0 or (rank is not None and rank < call.rank(1)):
        raise Unsupported
    return on_input(call, 1)


@rule("OneHot")
def _one_hot(call: Call) -> Column:
    axis, column = call.attr("axis"), call[0]
    if isinstance(column, Ragged) and axis == 0:
        raise Unsupported
    axis += axis >= 0 and isinstance(column, Stacked)
    depth, on, off = map(call.shared, (1, 2, 3))
    return on_values(
        column,
        lambda x: tf.raw_ops.OneHot(indices=x, depth=depth, on_value=on, off_value=off, axis=axis),
    )


def _raised(tensor: tf.Tensor, rank: int, target: int) -> tf.Tensor:
    """Gives the rows of a stacked tensor leading dimensions of 1, as broadcasting would."""
    for _ in range(target - rank):
        tensor = tf.expand_dims(tensor, 1)
    return tensor


def common_partition(call: Call, ragged: Sequence[Ragged]) -> Ragged:
    """Requires that the rows of all are of the same lengths, and returns the first."""
    for other in ragged[1:]:
        if other.partition is not ragged[0].partition:
            call.require(tf.equal(other.partition.splits, ragged[0].partition.splits))
    return ragged[0]


@rule("""
    Add AddV2 Atan2 BitwiseAnd BitwiseOr BitwiseXor Complex Div DivNoNan Equal FloorDiv FloorMod
    Greater GreaterEqual LeftShift Less LessEqual LogicalAnd LogicalOr Maximum Minimum Mod Mul
    MulNoNan NotEqual Pow RealDiv RightShift SelectV2 SquaredDifference Sub TruncateDiv TruncateMod
    Xdivy Xlog1py Xlogy
""")
def _broadcasting(call: Call) -> Column:
    if call.node.type.endswith("Equal") and call.node.outputs[0].shape.rank is None:
        raise Unsupported  # It may answer shapes that do not fit with one scalar.
    operands = [(call[i], call.shape(i)) for i in call.numbers]
    rank = max(shape.rank for _, shape in operands)
    ragged = [column for column, _ in operands if isinstance(column, Ragged)]
    first = common_partition(call, ragged) if ragged else None

    def aligned(column: Column, shape: tf.TensorShape) -> tf.Tensor:
        if isinstance(column, Ragged):
            if shape.rank < rank:
                raise Unsupported("takes a tensor whose length differs between records")
            return column.values
        if first and shape.rank == rank and shape[0] != 1:
            raise Unsupported("takes a tensor whose length differs between records")
        if isinstance(column, Shared):
            return column.tensor
        tensor = _raised(column.tensor, shape.rank, rank)
        return tf.gather(tf.squeeze(tensor, 1), first.partition.row_ids) if first else tensor

    result = call.again(*(aligned(*operand) for operand in operands))
    return first.with_values(result) if first else Stacked(result)


@rule("AddN Select StringJoin")
def _of_one_shape(call: Call) -> Column:
    is_join = call.node.type == "StringJoin"
    scalars = [is_join and isinstance(call[i], Shared) and not call.rank(i) for i in call.numbers]
    full = [i for i in call.numbers if not scalars[i]]
    if len({call.rank(i) for i in full}) > 1:
        raise Unsupported
    if not any(isinstance(call[i], Ragged) for i in full):
        tensors = (call.shared(i) if scalars[i] else call.stacked(i) for i in call.numbers)
        return Stacked(call.again(*tensors))
    ragged = {i: call.ragged(i) for i in full}
    tensors = (call.shared(i) if scalars[i] else ragged[i].values for i in call.numbers)
    return common_partition(call, list(ragged.values())).with_values(call.again(*tensors))
