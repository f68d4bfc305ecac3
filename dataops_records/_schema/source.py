"""Writes a schema as the Python that asks for it, which `dataops inspect` prints."""

from dataops_records._schema.schema import Column

_DTYPES = {"bytes": "tf.string", "float32": "tf.float32", "int64": "tf.int64"}


def spec_source(column: Column, *, is_list: bool) -> str:
    """For a column with no default and no padding."""
    dtype = _DTYPES[column.dtype]
    if column.shape is None:
        return f"tf.io.{'VarLen' if column.is_sparse else 'Ragged'}Feature({dtype})"
    missing = ", allow_missing=True" if column.may_be_missing else ""
    kind = "FixedLenSequenceFeature" if is_list else "FixedLenFeature"
    return f"tf.io.{kind}({list(column.shape)}, {dtype}{missing})"
