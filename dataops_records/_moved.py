"""Keeps importable the modules that users' pickles name, though their classes have moved."""

import sys
from types import ModuleType

from dataops_records._base.ragged import Ragged
from dataops_records._index.indexer import Manifest, Summary
from dataops_records._load.arguments import Reading
from dataops_records._load.plan import Plan, Shard, Shuffle
from dataops_records._load.record_source import RecordSource
from dataops_records._schema.schema import Column, Schema
from dataops_records._schema.specs import FixedLenFeature, FixedLenSequenceFeature, VarLenFeature
from dataops_records._select.filters import Listed, Share, Slices, Term, Terms
from dataops_records._select.selection import Mix, Selection

_CLASSES: dict[str, list[type]] = {
    "_cuts": [Listed, Share, Slices, Term, Terms],
    "_features": [Column, FixedLenFeature, FixedLenSequenceFeature, Ragged, VarLenFeature],
    "_indexing": [Manifest, Summary],
    "_load_arguments": [Reading],
    "_load_plan": [Plan, Shard, Shuffle],
    "_selection": [Mix, Selection],
    "_source": [RecordSource],
}
_RENAMED: dict[str, dict[str, type]] = {"_features": {"Columns": Schema}}

for _name, _classes in _CLASSES.items():
    _module = ModuleType(f"dataops_records.{_name}")
    vars(_module).update({each.__name__: each for each in _classes}, **_RENAMED.get(_name, {}))
    sys.modules[_module.__name__] = _module
