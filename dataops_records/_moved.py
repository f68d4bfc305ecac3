"""Keeps importable the modules that users' pickles name, though their classes have moved."""

import sys
from types import ModuleType

from dataops_records._index.indexer import Manifest, Summary
from dataops_records._load.arguments import Reading
from dataops_records._load.plan import Plan, Shard, Shuffle
from dataops_records._load.record_source import RecordSource
from dataops_records._schema import features
from dataops_records._select.filters import Listed, Share, Slices, Term, Terms
from dataops_records._select.selection import Mix, Selection

_CLASSES: dict[str, list[type]] = {
    "_cuts": [Listed, Share, Slices, Term, Terms],
    "_features": [
        features.Column,
        features.Columns,
        features.FixedLenFeature,
        features.FixedLenSequenceFeature,
        features.Ragged,
        features.VarLenFeature,
    ],
    "_indexing": [Manifest, Summary],
    "_load_arguments": [Reading],
    "_load_plan": [Plan, Shard, Shuffle],
    "_selection": [Mix, Selection],
    "_source": [RecordSource],
}

for _name, _classes in _CLASSES.items():
    _module = ModuleType(f"dataops_records.{_name}")
    vars(_module).update({each.__name__: each for each in _classes})
    sys.modules[_module.__name__] = _module
