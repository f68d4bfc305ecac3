"""Whatever a manifest holds, reading it ends in records of its files or in a clear error.

MANIFEST_FUZZ_ROUNDS sets a longer run.
"""

import base64
import json
import os
import random
import re

import pytest

import dataops_records as records
from dataops_records._storage.manifest_file import pack_body, unpack_body

ROUNDS = int(os.environ.get("MANIFEST_FUZZ_ROUNDS", "300"))
BASE64 = re.compile(r"([A-Za-z0-9+/=]{4}){3,}")
ODD_VALUES = [None, True, -1, 0, 1, 3, 2**31, 2**55, 2**63, -(2**70), 0.5, 1e308, float("nan")]
ODD_VALUES += ["", ".", "a", "\0", "\ud800", "AAAA", [], [[]], [1.0], {}, {"parts": []}]


@pytest.fixture(params=["files", "selection", "mix", "pack", "windows"])
def manifest(request, tmp_path):
    """Its folder has no other file to name."""
    data = tmp_path / "data"
    records.write(data, {"x": [[number] * 3 for number in range(40)]}, shards=2)
    part = records.split(records.select(data, [9, 3, 30, 31, 2]), [0.6, 0.4])[0]
    joined = records.concatenate([part, records.select(data, [True, False] * 20)])
    context = {"y": records.FixedLenFeature([2], "int64", [7, 8])}
    sources = {
        "files": lambda: data,
        "selection": lambda: joined,
        "mix": lambda: records.mix([part, records.select(data, "[5:20]")], [1, 3]),
        "pack": lambda: records.pack(part, "x", 8, eos=1),
        "windows": lambda: records.sliding_windows(data, "x", 2, edges="zeros", context=context),
    }
    records.save_manifest(sources[request.param](), name := tmp_path / "a.dataops")
    return name


def places(value):
    """Each container below `value`, with each of its keys."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def with_other_bytes(data, rng):
    data, at = bytearray(data), rng.randrange(len(data) + 1)
    data[at : at + rng.choice([0, 1, 1, 1, 8])] = rng.randbytes(rng.choice([0, 1, 1, 1, 8]))
    return bytes(data)


def mutate(body, rng):
    container, key = rng.choice(list(places(body)))
    value, choice = container[key], rng.randrange(5)
    if choice == 0:
        del container[key]
    elif choice == 1 and isinstance(container, list):
        container.insert(key, value)
    elif choice >= 3 and type(value) is int:
        container[key] += rng.choice([-1, 1, 2**40])
    elif choice >= 2 and key == "columns":
        mutate(columns := [json.loads(value)], rng)
        container[key] = json.dumps(columns[0] if columns else None)
    elif choice >= 2 and isinstance(value, str) and BASE64.fullmatch(value):
        container[key] = base64.b64encode(with_other_bytes(base64.b64decode(value), rng)).decode()
    else:
        container[key] = json.loads(json.dumps(rng.choice(ODD_VALUES)))


@pytest.mark.parametrize("manifest", ["mix"], indirect=True)
def test_every_cut_and_flip_is_refused_or_harmless(manifest):
    good, size = manifest.read_bytes(), records.count(manifest)
    for at in range(len(good)):
        manifest.write_bytes(good[:at])
        with pytest.raises(records.DataLossError, match=r"a\.dataops"):
            records.count(manifest)
        manifest.write_bytes(
            flipped := good[:at] + bytes([good[at] ^ 1 << at % 8]) + good[at + 1 :]
        )
        try:
            assert records.count(manifest) == size
        except records.DataLossError:
            continue
        assert unpack_body(flipped) == unpack_body(good)  # Such as GZIP's time.


def test_forged_contents_with_a_valid_checksum(manifest):
    text, rng, outcomes = unpack_body(manifest.read_bytes()), random.Random(0), set()
    stored = set(records.RecordSource(manifest.parent / "data"))
    for _ in range(ROUNDS):
        mutate(body := json.loads(text), rng)
        forged = json.dumps(body).encode() if rng.randrange(8) else with_other_bytes(text, rng)
        manifest.write_bytes(pack_body(forged))
        try:
            with records.load(
                manifest, 4, shuffle=rng.choice([None, True]), index="require"
            ) as run:
                batch = next(iter(run), [])
        except (OSError, ValueError) as error:
            outcomes.add(type(error))
        else:
            if isinstance(batch, dict):  # Rows.
                assert all(len(values) <= 4 for values in batch.values())
            else:
                assert set(batch) <= stored
            outcomes.add(None)
    assert {None, records.DataLossError} <= outcomes


@pytest.mark.parametrize("body", [b"[" * 100_000, b"9" * 100_000, b"", b"\xff", b"[]"])
def test_odd_json(tmp_path, body):
    (tmp_path / "a.dataops").write_bytes(pack_body(body))
    with pytest.raises(records.DataLossError, match="cannot read this manifest"):
        records.count(tmp_path / "a.dataops")
