"""Writes the `load` call that does the job of a pipeline that decodes and resizes images."""

import glob
import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tensorflow_dataops._optimize.graph import Graph
from tensorflow_dataops._optimize.steps import known
from tensorflow_dataops._runtime import tf_private
from tensorflow_dataops._vectorize import parsers
from tensorflow_dataops._vectorize.program import Effect, Node, Program, Ref, Unsupported

_DECODERS = ("DecodeAndCropJpeg", "DecodeImage", "DecodeJpeg", "DecodePng", "DecodeWebP")
_INTERPOLATIONS = {"ResizeBicubic": "bicubic", "ResizeNearestNeighbor": "nearest"}
_RESIZES = (*_INTERPOLATIONS, "ResizeArea", "ResizeBilinear", "ScaleAndTranslate")
_BRANCHES = ("If", "StatelessIf")
_MOST_FILES_SHOWN = 3


def _joined(programs: Sequence[Program]) -> tuple[list[Node], dict[Ref, Ref]]:
    """The nodes of the maps, and for each argument the result of the map before that it is."""
    nodes: list[Node] = []
    sources: dict[Ref, Ref] = {}
    outputs: list[Ref] = []
    for program in programs:
        if [ref.spec.dtype for ref in program.arguments] == [ref.spec.dtype for ref in outputs]:
            sources.update(
                zip(program.arguments, (sources.get(r, r) for r in outputs), strict=True)
            )
        is_filter = [ref.spec for ref in program.outputs] == [tf.TensorSpec([], tf.bool)]
        if not is_filter:
            nodes, outputs = [*nodes, *program.nodes], program.outputs
    return nodes, sources


def _inner_types(node: Node) -> Iterator[str]:
    yield node.type
    for graph in tf.nest.flatten(tf_private.called_graphs(node.op)):
        yield from (op.type for op in graph.get_operations())


def _numbers(values: Any) -> str:
    rounded = [float(f"{value:.4g}") + 0.0 for value in np.ravel(values)]
    return repr(rounded[0] if len(set(rounded)) == 1 else tuple(rounded))


class _Image:
    """What happens to the result of one decoder, as far as an `ImageFeature` could do it."""

    def __init__(self, decoder: Node, nodes: Sequence[Node], sources: dict[Ref, Ref]) -> None:
        self.last = decoder.outputs[0]
        self.is_resized = self._flips = False
        self._interpolation = ""
        self._crop = "dataops.CenterCrop()" if decoder.type == "DecodeAndCropJpeg" else ""
        self._channels = decoder.attr("channels") or 3
        self._scale, self._offset = (
            np.ones(()),
            np.zeros(()),
        )  # A pixel p has become p * scale + offset.
        pixels = {self.last}
        for node in nodes:
            inputs = [sources.get(ref, ref) for ref in node.inputs]
            if pixels.intersection(inputs) and node.outputs and _is_image(node.outputs[0]):
                self._follow(node, inputs[0] in pixels)
                pixels.add(self.last)
        draws = [n.type for n in nodes if n.effect >= Effect.RANDOM or "Stateless" in n.type]
        if any("SampleDistortedBoundingBox" in n.type for n in nodes) or (
            self._crop and any("RandomUniformInt" in name for name in draws)
        ):
            self._crop = "dataops.RandomResizedCrop()"

    def _follow(self, node: Node, is_first_input: bool) -> None:
        self.last = node.outputs[0]
        if node.type in _RESIZES:
            self.is_resized, self._interpolation = True, _INTERPOLATIONS.get(node.type, "")
        elif node.type == "Slice":
            self._crop = "dataops.CenterCrop()"
        elif node.type in _BRANCHES and "ReverseV2" in _inner_types(node):
            self._flips = True
        elif node.type in ("Mul", "RealDiv", "AddV2", "Sub"):
            value = node.inputs[is_first_input].known()
            commutes = node.type in ("Mul", "AddV2")
            if (
                value is None
                or np.size(value) not in (1, self._channels)
                or not (is_first_input or commutes)
            ):
                return
            value = np.ravel(value).astype(float)
            if node.type in ("AddV2", "Sub"):
                self._offset = self._offset + (value if commutes else -value)
            elif value.all():
                factor = value if commutes else 1 / value
                self._scale, self._offset = self._scale * factor, self._offset * factor

    @property
    def size(self) -> tuple[int, ...] | None:
        sides = self.last.shape[-3:-1]
        return tuple(sides) if sides.is_fully_defined() else None

    @property
    def is_worth_loading(self) -> bool:
        return self.size is not None and (self.is_resized or bool(self._crop))

    def __str__(self) -> str:
        arguments = [repr(self.size)]
        arguments += [f"channels={self._channels}"] * (self._channels != 3)
        arguments += [f"crop={self._crop}"] * bool(self._crop) + ["flip=True"] * self._flips
        arguments += [f'interpolation="{self._interpolation}"'] * bool(self._interpolation)
        if (dtype := self.last.spec.dtype) in (tf.float16, tf.bfloat16, tf.float32):
            std = 1 / (255 * self._scale)
            mean, deviation = _numbers(-self._offset * std), _numbers(std)
            arguments.append(f'dtype="{dtype.name}"')
            arguments += [f"mean={mean}"] * (mean != "0.0") + [f"std={deviation}"] * (
                deviation != "1.0"
            )
        return f"dataops.ImageFeature({', '.join(arguments)})"


def _is_image(ref: Ref) -> bool:
    return ref.shape.rank in (3, 4) and ref.spec.dtype != tf.bool


def _features(parser: Node) -> tuple[dict[str, str], dict[Ref, str]]:
    """The source code of each feature's spec, and the key of each output."""
    defaults = [ref.known() for ref in parser.inputs[parsers.first_default(parser) :]]
    schema = parsers.schema_of(parser, defaults)
    specs = {}
    for feature in schema.features:
        dtype = "tf.string" if feature.dtype == "bytes" else f"tf.{feature.dtype}"
        if feature.shape is None or feature.is_padded:
            text = f"tf.io.{'VarLenFeature' if feature.is_sparse else 'RaggedFeature'}({dtype})"
        else:
            has_default = feature.default is not None and np.size(feature.default) > 0
            default = f", {np.asarray(feature.default).tolist()!r}" if has_default else ""
            text = f"tf.io.FixedLenFeature({list(feature.shape)}, {dtype}{default})"
        specs[tf.compat.as_str(feature.key)] = text
    keys = [tf.compat.as_str(schema.features[output.column].key) for output in schema.outputs()]
    return specs, dict(zip(parser.outputs, parsers.in_order_of(parser, schema, keys), strict=True))


def _files(graph: Graph) -> str:
    """The source code of the files, or a name for the user to fill in."""
    first = graph.in_order()[0]
    tensors = first.argument("tensors") if first.kind == "from_tensor_slices" else []
    values = tf.get_static_value(tensors[0]) if len(tensors) == 1 else None
    if values is None or values.dtype != object or values.ndim != 1:
        return "files"
    paths = sorted(map(os.fsdecode, values))
    if any("://" in path for path in paths):  # It might hold a secret.
        return "files"
    if len(paths) <= _MOST_FILES_SHOWN:
        return repr(paths)
    pattern = f"{os.path.commonprefix(paths)}*"
    return repr(pattern) if sorted(glob.glob(pattern)) == paths else "files"


def _arguments(graph: Graph) -> Iterator[str]:
    kinds = {step.kind: step for step in graph.in_order()}
    batch = kinds.get("batch") or kinds.get("padded_batch")
    yield str((batch and known(batch, "batch_size")) or "batch_size")
    yield "features=features"
    if "shuffle" in kinds:
        yield "shuffle=True"
    if "repeat" in kinds and (count := known(kinds["repeat"], "count")) not in (None, 1):
        yield f"epochs={None if count < 0 else count}"
    if batch and known(batch, "drop_remainder"):
        yield "drop_remainder=True"


def load_call(graph: Graph, programs: Sequence[Program]) -> str:
    """Indented source code, or "" unless the maps, `programs`, resize or crop a stored image."""
    nodes, sources = _joined(programs)
    parser = next((n for n in nodes if n.type in ("ParseExampleV2", "DataOps>ParseExample")), None)
    decoders = [node for node in nodes if node.type in _DECODERS]
    if parser is None or not decoders:
        return ""
    try:
        specs, keys = _features(parser)
    except Unsupported:
        return ""
    images = {}
    for decoder in decoders:
        stored = sources.get(decoder.inputs[0], decoder.inputs[0])
        while stored.node.type in ("Reshape", "Squeeze", "EnsureShape", "Identity"):
            stored = sources.get(stored.node.inputs[0], stored.node.inputs[0])
        if stored in keys and (image := _Image(decoder, nodes, sources)).is_worth_loading:
            images[keys[stored]] = str(image)
    if not images:
        return ""
    lines = [
        "features = {",
        *(f'    "{key}": {text},' for key, text in {**specs, **images}.items()),
        "}",
        f"dataset = dataops.load({', '.join([_files(graph), *_arguments(graph)])})",
    ]
    return "\n".join(f"    {line}" for line in lines)
