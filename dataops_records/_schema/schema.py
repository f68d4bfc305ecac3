"""What is asked of each record, in the one form that every parser takes.

`specs.read_specs` makes a schema from the user's dicts, and `optimize` makes one from a parsing op.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from dataops_records import _native


class Column(NamedTuple):
    """One stored feature. Users' pickles hold these fields, in this order."""

    key: str | bytes
    dtype: str  # "int64", "float32" or "bytes". A parser refuses others.
    shape: tuple[int, ...] | None  # None unless it is dense. A first size of -1 asks for padding.
    may_be_missing: bool = False  # For a dense feature list.
    default: Any = ()  # For a dense feature, in the form that its framework's parser takes.
    is_sparse: bool = False  # With no shape, it is ragged otherwise.
    int32_splits: bool = False

    @property
    def layout(self) -> str:
        return "dense" if self.shape is not None else "sparse" if self.is_sparse else "ragged"

    @property
    def is_padded(self) -> bool:
        return self.shape is not None and self.shape[:1] == (-1,)

    def as_ragged(self) -> "Column":
        return self._replace(shape=None, is_sparse=False)


class Output(NamedTuple):
    """One array that a parser gives. cc/core/example/outputs.h explains the parts."""

    is_list: bool
    column: int  # Its index in `features` or `lists`.
    part: str
    dtype: str
    shape: list[int]  # -1 where it depends on the records.


class DecodedOutput(NamedTuple):
    """One array that comes after the parser's: of an image or an array, or one that `load` adds."""

    name: str
    dtype: str
    shape: list[int]
    is_row_splits: bool = False  # Of the output before it.


class Schema(NamedTuple):
    """All that is asked of Examples, or with `lists` of SequenceExamples."""

    features: tuple[Column, ...]
    lists: tuple[Column, ...] | None = None
    decoded: bytes = b""  # The images and arrays, as decoded.py describes them.
    pads: bool = False  # Whether batches are filled up, and have `valid`.
    numbers: bool = False  # Whether they have `record_number` and `epoch`.
    rows: bytes = b""  # The steps of `pack` or `sliding_windows`, as _rows/spec.py describes them.

    @property
    def is_random(self) -> bool:
        return bool(self.decoded) and _native.DecodePlan(self.decoded).is_random

    def refuse_random(self) -> None:
        if self.is_random:
            raise ValueError(
                "parse_example cannot take RandomResizedCrop or flip=True: their draws depend on "
                "a record's number and the epoch, which only `load` knows. Use CenterCrop."
            )

    def numbered(self) -> "Schema":
        """The same with the outputs of `record_numbers=True`."""
        taken = [each.key for each in self.features] + [o.name for o in self.decoded_outputs()]
        for name in {"record_number", "epoch"}.intersection(taken):
            raise ValueError(
                f"feature {name!r} has the name of an output that record_numbers=True adds. An "
                "ArrayFeature can read it under another name, with `key=`."
            )
        return self._replace(numbers=True)

    def decoded_outputs(self, rows: int | None = None) -> list[DecodedOutput]:
        size = -1 if rows is None else rows
        listed = _native.DecodePlan(self.decoded).outputs(size) if self.decoded else []
        names = ("record_number", "epoch") if self.numbers else ()
        numbers = [DecodedOutput(name, "int64", [size]) for name in names]
        valid = [DecodedOutput("valid", "bool", [size])] if self.pads else []
        steps = _native.RowSpec(self.rows).outputs(size) if self.rows else []
        arrays = [*map(DecodedOutput._make, listed), *(DecodedOutput(*each) for each in steps)]
        return [*arrays, *numbers, *valid]

    def unpadded(self) -> "Schema":
        """With ragged features for the padded ones, so that a record's own values can be told."""
        features = (each.as_ragged() if each.is_padded else each for each in self.features)
        return self._replace(features=tuple(features))

    def outputs(self, rows: int | None = None) -> list[Output]:
        """What a batch of `rows` is parsed into, in order."""
        listed = _native.list_outputs(self.features, self.lists, -1 if rows is None else rows)
        outputs = []
        for is_list, index, part, dtype, shape in listed:
            column = (self.lists if is_list and self.lists else self.features)[index]
            outputs.append(
                Output(is_list, index, part, column.dtype if part == "values" else dtype, shape)
            )
        return outputs

    def output_indices(self) -> list[tuple[bool, Column, dict[str, int]]]:
        """For each column: whether it is a feature list, and the output of each of its parts."""
        found: dict[tuple[bool, int], dict[str, int]] = {}
        for index, output in enumerate(self.outputs()):
            found.setdefault((output.is_list, output.column), {})[output.part] = index
        groups = (self.features, self.lists or ())
        return [(is_list, groups[is_list][i], parts) for (is_list, i), parts in found.items()]


class Assembler:
    """Turns a parser's flat outputs into a batch, with a framework's ragged and sparse types."""

    def __init__(
        self,
        schema: Schema,
        ragged: Callable[[Any, Any], Any],
        sparse: Callable[[Any, Any, Any], Any] | None = None,
    ) -> None:
        # TensorFlow's dicts have their sparse features first.
        indices = sorted(schema.output_indices(), key=lambda each: not each[1].is_sparse)
        self._columns = [(is_list, column.key, parts) for is_list, column, parts in indices]
        self._decoded = list(enumerate(schema.decoded_outputs(), len(schema.outputs())))
        self._has_lists = schema.lists is not None
        self._ragged, self._sparse = ragged, sparse
        # Usually each output is one entry, and a batch then needs no loop under the GIL.
        is_plain = not (self._has_lists or self._decoded) and all(
            parts == {"values": number} for number, (_, _, parts) in enumerate(self._columns)
        )
        self._plain_keys = [key for _, key, _ in self._columns] if is_plain else None

    def __call__(self, outputs: Sequence[Any], *, batched: bool = True) -> Any:
        """A dict, or for SequenceExamples three: the context, the lists and their lengths."""
        if self._plain_keys:
            return dict(zip(self._plain_keys, outputs, strict=False))
        groups: tuple[dict[Any, Any], ...] = ({}, {}, {})
        for is_list, key, parts in self._columns:
            value = outputs[parts["values"]]
            if "lengths" in parts:
                groups[2][key] = outputs[parts["lengths"]]
            elif "indices" in parts and self._sparse:
                value = self._sparse(
                    outputs[parts["indices"]], value, outputs[parts["dense_shape"]]
                )
            elif "row_splits" in parts:
                if is_list:
                    value = self._ragged(value, outputs[parts["step_splits"]])
                if batched:
                    value = self._ragged(value, outputs[parts["row_splits"]])
            groups[is_list][key] = value
        for index, (name, _, _, is_row_splits) in self._decoded:
            if not is_row_splits:
                groups[0][name] = outputs[index]
            elif batched:
                groups[0][name] = self._ragged(groups[0][name], outputs[index])
        return groups if self._has_lists else groups[0]
