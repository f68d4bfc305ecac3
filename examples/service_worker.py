"""A tf.data service worker that can run the plugin's ops.

Usage: python examples/service_worker.py DISPATCHER_HOST:PORT [THIS_HOST:PORT]
"""

import sys

import tensorflow as tf

import tensorflow_dataops  # noqa: F401  The import registers the ops.

dispatcher = sys.argv[1]
address = sys.argv[2] if len(sys.argv) > 2 else None
port = int(address.rpartition(":")[2]) if address else 0
config = tf.data.experimental.service.WorkerConfig(dispatcher, worker_address=address, port=port)
tf.data.experimental.service.WorkerServer(config).join()
