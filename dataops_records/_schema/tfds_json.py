"""Lists the features that the features.json of TensorFlow Datasets (TFDS) describes.

That file is a tree. TFDS writes a node as a protocol buffer in JSON, and still reads an older form:

    {"pythonClassName": "...Tensor", "tensor": {"shape": {"dimensions": ["-1"]}, "dtype": "int32"}}
    {"type": "...Tensor", "content": {"shape": [null], "dtype": "int32"}}

In the second form, a `proto_cls` says that the content is that of the first.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

Shape = tuple[int | None, ...]

# A node's field in the protocol buffer: its message, then the classes that have the same content.
_KINDS = {
    "features_dict": ("FeaturesDict",),
    "sequence": ("Sequence", "Dataset"),
    "tensor": ("TensorFeature", "Tensor", "Scalar"),
    "class_label": ("ClassLabel",),
    "text": ("TextFeature", "Text"),
    "bounding_box": ("BoundingBoxFeature", "BBoxFeature"),
    "image": ("ImageFeature", "Image", "LabeledImage"),
    "video": ("VideoFeature", "Video"),
    "audio": ("AudioFeature", "Audio"),
    "translation": ("TranslationFeature", "Translation", "TranslationVariableLanguages"),
}
_KIND_BY_NAME = {name: kind for kind, names in _KINDS.items() for name in names}
_OWN_CLASSES = "tensorflow_datasets.core.features."


class Level(NamedTuple):
    """A Sequence, or a Dataset of steps, which is stored in the same way."""

    name: str
    length: int | None


class Leaf(NamedTuple):
    """A feature that has no others in it."""

    name: str  # With those of the dicts around it, as in "steps/observation/image".
    levels: tuple[Level, ...]  # The sequences around it, outermost first.
    encoding: str  # "list", "raw", "zlib", "image", or "unknown" if only its class knows.
    shape: Shape = ()
    dtype: str = "bytes"
    is_optional: bool = False
    is_mask: bool = False
    caveat: str = ""  # Why the stored values are not what TFDS gives.


class _Node(NamedTuple):
    kind: str | None
    class_name: str
    content: Any
    is_proto: bool


def _snake_case(fields: dict[str, Any]) -> dict[str, Any]:
    """Protocol buffers in JSON may spell a field in either way."""
    return {re.sub("([A-Z])", r"_\1", name).lower(): value for name, value in fields.items()}


def _node(described: dict[str, Any]) -> _Node:
    fields = _snake_case(described)
    if "type" in fields:
        class_name, content = fields["type"], fields["content"]
        if message := fields.get("proto_cls"):
            content = json.loads(content) if isinstance(content, str) else content
            return _Node(_KIND_BY_NAME[_last_part(message)], class_name, _snake_case(content), True)
    else:
        class_name = fields["python_class_name"]
        if kind := next((kind for kind in _KINDS if kind in fields), None):
            return _Node(kind, class_name, _snake_case(fields[kind]), True)
        content = json.loads(fields["json_feature"]["json"]) if "json_feature" in fields else None
    is_known = class_name.startswith(_OWN_CLASSES) and content is not None
    kind = _KIND_BY_NAME.get(_last_part(class_name)) if is_known else None
    return _Node(kind, class_name, content, False)


def _last_part(name: str) -> str:
    return name.rpartition(".")[2]


def _size(size: Any) -> int | None:
    return None if size is None or int(size) < 0 else int(size)


def _shape(content: dict[str, Any]) -> Shape:
    shape = content.get("shape") or ()
    return tuple(map(_size, shape.get("dimensions", ()) if isinstance(shape, dict) else shape))


def _tensor(leaf: Leaf, content: dict[str, Any]) -> Leaf:
    encodings = {"none": "list", "bytes": "raw", "zlib": "zlib"}
    dtype = content["dtype"].lower()
    return leaf._replace(
        encoding=encodings.get((content.get("encoding") or "none").lower(), "unknown"),
        shape=_shape(content),
        dtype="bytes" if dtype in ("string", "object") else dtype,
        is_optional=bool(content.get("optional")),
    )


def _image(leaf: Leaf, content: dict[str, Any], shape: Shape) -> Leaf:
    return leaf._replace(
        encoding="image",
        shape=shape or (None, None, 3),
        dtype=str(content.get("dtype") or "uint8"),
        is_mask=bool(content.get("use_colormap")),
    )


def _leaves(described: dict[str, Any], leaf: Leaf) -> Iterator[Leaf]:
    """`leaf` is a single string, with the name and the levels of this node."""
    kind, class_name, content, is_proto = _node(described)
    if kind is None or not class_name.startswith(_OWN_CLASSES):
        leaf = leaf._replace(caveat=f"only TFDS can run its class, {class_name}")

    def child(parent: Leaf, name: str) -> Leaf:
        return parent._replace(name=f"{leaf.name}/{name}" if leaf.name else name)

    def in_sequence(length: Any) -> Leaf:
        return leaf._replace(levels=(*leaf.levels, Level(leaf.name, _size(length) or None)))

    if kind == "features_dict":
        for name, inner in (content.get("features", {}) if is_proto else content).items():
            yield from _leaves(inner, child(leaf, name))
    elif kind == "sequence":
        yield from _leaves(content["feature"], in_sequence(content.get("length")))
    elif kind == "translation":
        if content.get("variable_languages_per_example") or class_name.endswith("Languages"):
            yield from (child(in_sequence(None), name) for name in ("language", "translation"))
        else:
            yield from (child(leaf, language) for language in content["languages"])
    elif kind == "audio" and content.get("lazy_decode"):
        yield leaf._replace(caveat="it is an audio file, which is not decoded")
    elif kind in ("tensor", "audio"):
        yield _tensor(leaf, content)
    elif kind == "class_label":
        yield leaf._replace(dtype="int64")
    elif kind == "bounding_box":
        yield leaf._replace(shape=(4,), dtype="float32")
    elif kind == "text":
        yield leaf._replace(shape=(None,), dtype="int64") if "use_encoder" in content else leaf
    elif kind == "image":
        yield _image(leaf, content, _shape(content))
    elif kind == "video":
        frames, *frame = _shape(content) or (None,)
        yield _image(in_sequence(frames), content, tuple(frame))
    else:
        yield leaf._replace(encoding="unknown")


def leaves_of(text: bytes) -> list[Leaf]:
    """Raises ValueError if `text` is not a features.json."""
    try:
        return list(_leaves(json.loads(text), Leaf("", (), "list")))
    except (LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise ValueError(repr(error)) from None
