"""The datasets that carry groups: elements with a row for each of many records.

cc/ops/group_ops.cc describes them. No user sees where a group ends.
"""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from tensorflow_dataops._runtime import tf_private
from tensorflow_dataops._runtime.plugin import kernels
from tensorflow_dataops._runtime.tf_private import OpDataset, Step, handle_of, output_attributes
from tensorflow_dataops._vectorize import columns, results
from tensorflow_dataops._vectorize.batched import BatchedProgram, Columns, result_parts
from tensorflow_dataops._vectorize.columns import Ragged, Stacked
from tensorflow_dataops._vectorize.map_rows import map_rows
from tensorflow_dataops._vectorize.steps import RECORD

_GROUP_SIZE = 256

# From a group's tensors, its number of rows and the program's columns, the rest of the new group.
Finish = Callable[[Sequence[tf.Tensor], tf.Tensor, Columns], list[tf.Tensor]]


class ManyAtOnce(OpDataset):
    """Records that our shuffle and our batch can take many in one call."""

    def __init__(self, handle: tf.Tensor, inputs: Sequence[tf.data.Dataset] = ()) -> None:
        super().__init__(handle, RECORD, inputs)


class Ungrouped(ManyAtOnce):
    """The records of groups. The keywords are the op's attributes."""

    def __init__(
        self,
        groups: tf.data.Dataset,
        *,
        counted: str = "elements",
        factor: int = 1,
        packs: bool = False,
        are_cached: bool = False,
        is_unbatch: bool = False,
    ) -> None:
        op = kernels.data_ops_ungroup_dataset if is_unbatch else kernels.window_dataset_v901
        attributes = {
            "packs": packs,
            "are_cached": are_cached,
            "counted": counted,
            "factor": factor,
        }
        super().__init__(op(handle_of(groups), **attributes, **output_attributes(RECORD)), [groups])
        self._groups = groups
        self.can_repeat = are_cached and factor == 1

    def repeated(self, repeat: Step, count: int) -> "Ungrouped":
        """Repeats a cache's groups, so that its records are still lent many at a time."""
        return Ungrouped(repeat.on(self._groups), factor=max(count, -1), are_cached=True)


def _gathered(elements: tf.data.Dataset) -> tf.data.Dataset:
    spec = tf_private.batched_spec(tuple(tf_private.flat_specs(elements.element_spec)), None)
    handle = kernels.batch_dataset_v902(handle_of(elements), _GROUP_SIZE, **output_attributes(spec))
    return OpDataset(handle, spec, [elements])


def _mapped(groups: tf.data.Dataset, body: Any, calls: int | None) -> tf.data.Dataset:
    function = tf_private.trace(body, groups.element_spec, "map_groups")
    flat = tuple(tf.TensorSpec(None, tensor.dtype) for tensor in function.concrete.outputs)
    return tf_private.map_flat(groups, function, flat, calls)


def cached(records: tf.data.Dataset, cache: Step) -> Ungrouped:
    """Holds copies, since views would keep the reader's blocks in use for good."""
    copies = _mapped(_gathered(records), lambda group: [tf.strings.join([group])], None)
    return Ungrouped(cache.on(copies), are_cached=True)


def _run_whole(
    batched: BatchedProgram, rows: tf.Tensor, arguments: Sequence[Stacked]
) -> tuple[Columns, tf.Tensor]:
    """Runs the rest too, and keeps each row's error."""
    if not batched.rest:
        return batched.run_batched_part(rows, arguments, keep_errors=True)
    program = batched.program
    refs = list(dict.fromkeys(part for ref in program.outputs for part in result_parts(ref)))
    ragged: list[bool] = []

    def at_once(count: tf.Tensor, *tensors: tf.Tensor) -> list[tf.Tensor]:
        known = batched.run(count, list(map(Stacked, tensors)))
        ragged[:] = [isinstance(known[ref], Ragged) for ref in refs]
        return columns.flatten(known[ref] for ref in refs)

    specs = [tf.TensorSpec(t.shape, t.dtype) for t in (rows, *columns.flatten(arguments))]
    whole = tf_private.trace(at_once, specs, "on_group")
    one = program.part("on_record", program.arguments, program.needed_for(refs), refs)
    found, errors = map_rows(
        rows,
        arguments,
        tf_private.rewritten_as_in_map(one),
        [ref.spec for ref in refs],
        ragged,
        batch_function=whole,
        keep_errors=True,
        effect=program.effect,
    )
    return dict(zip(refs, found, strict=True)), errors


def mapped(
    elements: tf.data.Dataset, batched: BatchedProgram, finish: Finish, *, whole: bool = True
) -> tf.data.Dataset:
    """Groups that start with their rows' errors. Unless `whole`, only the batched part runs."""

    def body(*tensors: tf.Tensor) -> list[tf.Tensor]:
        rows, arguments = columns.size_of(tensors[0]), list(map(Stacked, tensors))
        if whole:
            known, errors = _run_whole(batched, rows, arguments)
        else:
            known, errors = batched.run_batched_part(rows, arguments, keep_errors=True)
        return [errors, *finish(tensors, rows, known)]

    return _mapped(_gathered(elements), body, tf.data.AUTOTUNE)


def _rows(
    elements: tf.data.Dataset,
    batched: BatchedProgram,
    choose: Callable[[tf.Tensor, Columns], list[Stacked | Ragged]],
    spec: Any,
    sparse: list[bool],
) -> tf.data.Dataset:
    """Yields the rows of what `choose` makes of the batched part's columns."""
    ragged: list[bool] = []

    def finish(_: Sequence[tf.Tensor], rows: tf.Tensor, known: Columns) -> list[tf.Tensor]:
        chosen = choose(rows, known)
        ragged[:] = [isinstance(column, Ragged) for column in chosen]
        return [tf.fill([rows], True), *columns.flatten(chosen)]

    groups = mapped(elements, batched, finish, whole=False)
    layout = {"ragged_columns": ragged, "sparse": sparse, "keeps_all": True}
    handle = kernels.window_dataset_v900(handle_of(groups), **layout, **output_attributes(spec))
    return OpDataset(handle, spec, [groups])


def rest_arguments(elements: tf.data.Dataset, batched: BatchedProgram) -> tf.data.Dataset:
    """Yields the arguments of `batched.rest_function()`."""
    spec = tuple(ref.spec for ref in batched.batch_outputs)
    return _rows(elements, batched, lambda _, known: [*known.values()], spec, [False] * len(spec))


def outputs(elements: tf.data.Dataset, batched: BatchedProgram, spec: Any) -> tf.data.Dataset:
    """Yields the outputs of a program that has no rest."""
    leaves = results.leaf_specs(spec)

    def choose(rows: tf.Tensor, known: Columns) -> list[Stacked | Ragged]:
        chosen = []
        for ref, leaf in zip(batched.program.outputs, leaves, strict=True):
            parts = [known[part] for part in result_parts(ref)]
            if isinstance(leaf, tf.RaggedTensorSpec):
                dtype = leaf.row_splits_dtype
                parts = [Stacked(results.encode_ragged(parts, rows, dtype, by_row=True))]
            chosen += parts
        return chosen

    sparse = [isinstance(leaf, tf.SparseTensorSpec) for leaf in leaves]
    return _rows(elements, batched, choose, spec, sparse)
