"""What `load` and `scan` do so that any process can read what they have planned."""

from dataclasses import replace

from dataops_records._base.host import follow_host
from dataops_records._index.hints import hinted_folders
from dataops_records._load.arguments import Reading
from dataops_records._load.plan import Plan
from dataops_records._storage.buckets.serving import serve_if_needed
from dataops_records._storage.paths import absolute


def with_absolute_paths(plan: Plan, reading: Reading) -> tuple[Plan, Reading]:
    """A worker may have another working directory."""
    paths = [absolute(path) for path in plan.manifest.paths]
    if paths != plan.manifest.paths:
        plan = replace(plan, manifest=plan.manifest._replace(paths=paths))
    return plan, reading._replace(index_dir=reading.index_dir and absolute(reading.index_dir))


def prepare_process(plan: Plan, reading: Reading) -> None:
    """Call it in the process that is about to read."""
    follow_host()
    serve_if_needed([*plan.manifest.paths, reading.index_dir, *hinted_folders(reading.file_hints)])
