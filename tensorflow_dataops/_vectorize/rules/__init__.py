"""How each op runs on a batch. Importing this registers the rules."""

from tensorflow_dataops._vectorize.rules import (
    casts,
    control,
    decoding,
    elementwise,
    ragged,
    reductions,
    shapes,
    slices,
    sparse,
)

__all__ = [
    "casts",
    "control",
    "decoding",
    "elementwise",
    "ragged",
    "reductions",
    "shapes",
    "slices",
    "sparse",
]
