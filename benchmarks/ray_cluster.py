"""A Ray cluster that talks to nothing outside this machine, for the benchmark and the tests."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Nodes then take the loopback address, and do not look for a route to a public one.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_DATA_DISABLE_PROGRESS_BARS": "1",
}


@contextmanager
def local_cluster(cpus: Sequence[int], store_bytes: int = 150 * 2**20) -> Iterator[None]:
    """Starts a node with each number of `cpus`, and connects. Call it before Ray is imported."""
    if not os.environ.get("ONLY_LOOPBACK"):
        raise RuntimeError("Ray listens on every interface; run it in build_support/on_loopback.sh")
    root = str(Path(__file__).parents[1])
    path = os.pathsep.join(filter(None, [root, os.environ.get("PYTHONPATH")]))
    # Not the caller's folder, since the paths of sockets must be short.
    with (
        tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as folder,
        mock.patch.dict(os.environ, _SETTINGS, PYTHONPATH=path, RAY_TMPDIR=folder, HOME=folder),
    ):
        import ray
        from ray.cluster_utils import Cluster

        if ray._private.ray_constants.ENABLE_RAY_CLUSTER:
            raise RuntimeError("Ray was imported before its settings were made")
        cluster = Cluster()
        try:
            # Even with the dashboard and usage statistics off, this server would ask the clouds'
            # metadata addresses where it runs, and report that statistics are off.
            with mock.patch.object(ray._private.node.Node, "start_api_server"):
                for count in cpus:
                    cluster.add_node(
                        num_cpus=count,
                        object_store_memory=store_bytes,
                        resources={"TPU": 0},  # With one, Ray would ask Google's address about it.
                        include_dashboard=False,
                        no_monitor=True,
                    )
            ray.init(address=cluster.address, log_to_driver=False)
            yield
        finally:
            ray.shutdown()
            cluster.shutdown()
