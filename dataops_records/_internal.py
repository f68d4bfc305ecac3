"""All that `tensorflow_dataops` takes from this package beyond its public names."""

from dataops_records import _native as native
from dataops_records._base.arguments import corruption_limit, integer
from dataops_records._base.errors import logger
from dataops_records._index.hints import folder_for
from dataops_records._index.indexer import MAX_RECORD_BYTES, Indexer, Manifest
from dataops_records._load.arguments import WINDOW_BYTES, plan_load, seed_of
from dataops_records._load.plan import Plan, Shard
from dataops_records._rows.loading import row_schema
from dataops_records._schema.fields import dtype_name, shape_of
from dataops_records._schema.schema import Assembler, Column, Schema
from dataops_records._schema.specs import is_composite, kind_of, read_specs
from dataops_records._select.manifests import resolved
from dataops_records._select.rows import row_sources
from dataops_records._select.selection import Records
from dataops_records._storage import trees
from dataops_records._storage.buckets.addresses import without_secrets
from dataops_records._storage.buckets.serving import serve
from dataops_records._storage.manifest_file import ListedPath, is_manifest
from dataops_records._storage.paths import Files, PathLike, expand, index_folder

__all__ = [
    "MAX_RECORD_BYTES",
    "WINDOW_BYTES",
    "Assembler",
    "Column",
    "Files",
    "Indexer",
    "ListedPath",
    "Manifest",
    "PathLike",
    "Plan",
    "Records",
    "Schema",
    "Shard",
    "corruption_limit",
    "dtype_name",
    "expand",
    "folder_for",
    "index_folder",
    "integer",
    "is_composite",
    "is_manifest",
    "kind_of",
    "logger",
    "native",
    "plan_load",
    "read_specs",
    "resolved",
    "row_schema",
    "row_sources",
    "seed_of",
    "serve",
    "shape_of",
    "trees",
    "without_secrets",
]
