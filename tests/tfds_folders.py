"""Folders as TensorFlow Datasets prepares them."""

import json

from records import numbered, write


def tfds_folder(folder, lengths):
    folder.mkdir(parents=True, exist_ok=True)
    splits, first = [], 0
    for name, shards in lengths.items():
        splits.append({"name": name, "shardLengths": list(map(str, shards))})
        for index, length in enumerate(shards):
            write(
                folder / f"toy-{name}.tfrecord-{index:05}-of-{len(shards):05}",
                numbered(length, first),
            )
            first += length
    (folder / "dataset_info.json").write_text(json.dumps({"name": "toy", "splits": splits}))
    return folder


def edit_info(folder, change):
    info = json.loads((folder / "dataset_info.json").read_text())
    change(info)
    (folder / "dataset_info.json").write_text(json.dumps(info))
