"""The `tfrecord` package under a DataLoader with two workers, in a process without TensorFlow.

The two define the same protocol buffers, and so cannot be imported together. This takes its job as
JSON. For each line of input, it reads all records and prints how many.
"""

import json
import sys

from tfrecord.torch.dataset import TFRecordDataset
from torch.utils.data import ChainDataset, DataLoader


def main(files: list[list[str]], description: dict[str, str], batch: int) -> None:
    records = ChainDataset([TFRecordDataset(path, index, description) for path, index in files])
    loader = DataLoader(records, batch, num_workers=2, persistent_workers=True)
    for _ in sys.stdin:
        print(sum(len(next(iter(columns.values()))) for columns in loader), flush=True)


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
