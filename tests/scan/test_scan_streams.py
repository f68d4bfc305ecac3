"""What `scan` reads, and how its streams behave in the libraries that take them."""

import gzip
import json
import pickle
import signal
from pathlib import Path

import pytest
from records import flip, offsets, run_python, start_python
from scanned_records import clicks, record, save

import dataops_records
from dataops_records import FixedLenFeature, scan, select

pa = pytest.importorskip("pyarrow")


def by_duckdb(source):
    return pytest.importorskip("duckdb").sql("select * from source").to_arrow_table().to_pylist()


READERS = {
    "pyarrow": lambda source: pa.table(source).to_pylist(),
    "duckdb": by_duckdb,
    "polars": lambda source: pytest.importorskip("polars").DataFrame(source).to_dicts(),
}
every_reader = pytest.mark.parametrize("read", READERS.values(), ids=READERS)


def ids(source):
    return pa.table(source)["id"].to_pylist()


@every_reader
def test_each_library_reads_it_again_and_again(tmp_path, read):
    rows = [
        record({"n": 1, "x": [0.5, 1.5], "text": "é", "raw": b"\xff", "no": None}, {"s": [[1, 2]]}),
        record({"x": float}, {"s": [None, int], "t": ["a", None]}),
        record({}),
    ]
    source = scan(save(tmp_path / "a", rows * 5), batch_size=4)
    nothing = dict.fromkeys(["n", "no", "raw", "text", "x", "s", "t"])
    expected = [
        nothing | {"n": 1, "x": [0.5, 1.5], "text": "é", "raw": b"\xff", "s": [[1, 2]]},
        nothing | {"x": [], "s": [None, []], "t": ["a", None]},
        nothing,
    ]
    assert read(source) == read(source) == expected * 5


def test_pandas_reads_it_through_pyarrow(tmp_path):
    pytest.importorskip("pandas")
    frame = pa.table(scan(save(tmp_path / "a", clicks(10)))).to_pandas()
    assert frame.to_dict("records") == clicks(10)


@every_reader
def test_errors_keep_their_file_and_record(tmp_path, read):
    records = list(map(record, clicks(50)))
    path = save(tmp_path / "data", records[:30] + [{"id": 0.5}] + records[30:])
    with pytest.raises(Exception, match="data: record 30.*'id' has the wrong type"):
        read(scan(path, {"id": FixedLenFeature([], "int64")}, batch_size=8))
    path = flip(save(tmp_path / "damaged", records), offsets(records)[20] + 14)
    with pytest.raises(Exception, match="damaged.*record 20"):
        read(scan(path, batch_size=8))


def test_an_error_is_never_followed_by_the_end(tmp_path):
    source = scan(save(tmp_path / "a", [{"id": 0.5}]), {"id": FixedLenFeature([], "int64")})
    reader = pa.RecordBatchReader.from_stream(source)
    for _ in range(2):
        with pytest.raises(ValueError, match="wrong type"):
            reader.read_next_batch()


def test_skipped_records_keep_their_numbers(tmp_path, caplog):
    records = list(map(record, clicks(20)))
    records[4:8] = [record({"id": 0.5})] * 4
    path = flip(save(tmp_path / "a", records), offsets(records)[10] + 14)
    skipping = {"on_corruption": "skip", "on_mismatch": "skip", "batch_size": 4}
    found = pa.table(scan(path, record_numbers=True, **skipping)).to_pydict()
    assert found["record_number"] == found["id"] == [0, 1, 2, 3, 8, 9, *range(11, 20)]
    assert caplog.text.count("does not fit") == 4
    with pytest.raises(ValueError, match="max_corruptions=3"):
        pa.table(scan(path, max_corruptions=3, **skipping))


def test_a_query_selects_what_to_train_on(tmp_path):
    duckdb = pytest.importorskip("duckdb")
    files = select(save(tmp_path / "a", clicks(100)), "[10:]")
    source = scan(files, record_numbers=True, batch_size=16)  # noqa: F841  DuckDB finds it.
    query = duckdb.sql("select min(record_number) as n from source group by user order by n")
    kept = select(files, query.to_arrow_table()["n"])
    (batch,) = dataops_records.load(kept, 10, features={"id": FixedLenFeature([], "int64")})
    assert batch["id"].tolist() == list(range(10, 17))
    joined = duckdb.sql("select count(*) from source a join source b on a.id = b.id + 1")
    assert joined.fetchall() == [(89,)]


def test_it_takes_the_sources_of_load(tmp_path):
    first = save(tmp_path / "toy-train.tfrecord-00000-of-00001", clicks(10))
    second = Path(save(tmp_path / "toy-test.tfrecord-00000-of-00001", clicks(10, 10)))
    second.write_bytes(gzip.compress(second.read_bytes()))
    splits = [{"name": name, "shardLengths": ["10"]} for name in ("train", "test")]
    (tmp_path / "dataset_info.json").write_text(json.dumps({"name": "toy", "splits": splits}))
    assert ids(scan(tmp_path)) == ids(scan(f"{tmp_path}/toy-*")) == [*range(10, 20), *range(10)]
    assert ids(scan(select(tmp_path, "train[:2]+test[-1:]"))) == [0, 1, 19]
    assert ids(scan(select([first, second], [15, 2, 2]))) == [15, 2, 2]
    mixed = dataops_records.mix([first, second], [1, 1])
    assert sorted(ids(scan(mixed))) == list(range(20))
    with pytest.raises(ValueError, match="mix"):
        scan(mixed, record_numbers=True)


def test_a_manifest_needs_no_indexing(tmp_path, cache_folder):
    path, manifest = save(tmp_path / "a", clicks(10)), tmp_path / "some.dataops"
    dataops_records.save_manifest(select(path, "[7:]"), manifest, index_dir=tmp_path / "indexes")
    assert ids(scan(manifest)) == [7, 8, 9]
    assert not cache_folder.exists()


def test_rows_are_refused(tmp_path):
    rows = dataops_records.pack(save(tmp_path / "a", clicks(10)), "id", 4)
    dataops_records.save_manifest(rows, tmp_path / "rows.dataops")
    for source in (rows, tmp_path / "rows.dataops", dataops_records.mix([rows, rows], [1, 1])):
        with pytest.raises(TypeError, match="scan reads records"):
            scan(source)


def test_it_can_be_pickled_and_read_from_another_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stored = pickle.dumps(scan(save("a", clicks(5)), index_dir="indexes"))
    monkeypatch.chdir("/")
    assert ids(pickle.loads(stored)) == list(range(5))
    assert list((tmp_path / "indexes").iterdir())


def test_a_file_that_has_changed_is_noticed(tmp_path):
    source = scan(save(tmp_path / "a", clicks(5)))
    save(tmp_path / "a", clicks(6))
    with pytest.raises(OSError, match="changed"):
        pa.table(source)


def test_batches_have_the_size_asked_for_and_outlive_their_stream(tmp_path):
    source = scan(save(tmp_path / "a", clicks(10)), batch_size=4)
    columns = [batch["user"] for batch in pa.RecordBatchReader.from_stream(source)]
    del source
    assert list(map(len, columns)) == [4, 4, 2]
    assert columns[2].to_pylist() == ["u1", "u2"]


def test_a_file_of_large_records_does_not_make_a_huge_batch(tmp_path, monkeypatch):
    monkeypatch.setattr("dataops_records._scan.request._HEAVIEST_BATCH_BYTES", 200_000)
    small = save(tmp_path / "small", [{"x": b"a"}] * 1000)
    large = save(tmp_path / "large", [{"x": bytes(50_000)}] * 20)
    batches = list(pa.RecordBatchReader.from_stream(scan([small, large])))
    assert sum(map(len, batches)) == 1020
    assert max(batch.nbytes for batch in batches) < 260_000
    lone = save(tmp_path / "lone", [{"x": bytes(300_000)}])
    assert len(list(pa.RecordBatchReader.from_stream(scan([small, lone])))) == 1


def test_a_name_in_the_wrong_argument_is_pointed_to_the_right_one(tmp_path):
    path = save(tmp_path / "a", [record({"id": 1}, {"x": [1, 2]})])
    with pytest.raises(ValueError, match="'id' is a plain feature; name it in `features`"):
        scan(path, [], sequence_features=["id"])
    with pytest.raises(ValueError, match="'x' is a feature list; name it in `sequence_features`"):
        scan(path, ["x"], sequence_features=[])


def test_a_file_that_is_listed_often_is_indexed_once(tmp_path, caplog):
    path, other = save(tmp_path / "a", clicks(2000)), save(tmp_path / "b", clicks(3))
    before = dataops_records.stats()["bytes_read"]
    source = scan([path] * 50 + [other, path], {"id": FixedLenFeature([], "int64")})
    assert 1 <= (dataops_records.stats()["bytes_read"] - before) / Path(path).stat().st_size < 10
    assert "and 1 more" in caplog.text
    assert ids(source) == [*range(2000)] * 50 + [0, 1, 2, *range(2000)]


def records_parsed_by(work):
    before = dataops_records.stats()["records"]
    work()
    return dataops_records.stats()["records"] - before


def test_it_stops_when_its_reader_does(tmp_path):
    duckdb = pytest.importorskip("duckdb")
    dataops_records.build_index(path := save(tmp_path / "a", [record({"id": 1})] * 100_000))
    source = scan([path] * 1000, ["id"])
    assert records_parsed_by(source.__arrow_c_stream__) == 0
    assert records_parsed_by(pa.RecordBatchReader.from_stream(source).read_next_batch) <= 2**16
    assert records_parsed_by(duckdb.sql("select * from source limit 3").fetchall) < 10**7


def test_it_needs_no_pyarrow(tmp_path):
    script = """
import sys
sys.modules["pyarrow"] = sys.modules["tensorflow"] = None
import dataops_records, polars
print(polars.DataFrame(dataops_records.scan(sys.argv[1]))["id"].sum())
"""
    pytest.importorskip("polars")
    assert run_python("-c", script, save(tmp_path / "a", clicks(5))) == "10\n"


INTERRUPTED = """
import sys, threading, time
import dataops_records, {library}
source = dataops_records.scan([sys.argv[1]] * 10_000, ["blank"], infer_records=1)

def announce():
    while dataops_records.stats()["records"] < 100_000:
        time.sleep(0.01)
    print("reading", flush=True)

threading.Thread(target=announce, daemon=True).start()
{read}
print("finished")
"""


@pytest.mark.parametrize(
    "library, read",
    [
        ("pyarrow", "pyarrow.table(source)"),
        ("polars", "polars.DataFrame(source)"),
        ("duckdb", "duckdb.sql('select count(blank) from source').fetchall()"),
    ],
)
def test_ctrl_c_ends_it(tmp_path, library, read):
    pytest.importorskip(library)
    path = save(tmp_path / "a", [record({"blank": None})] * 200_000)
    dataops_records.build_index(path)
    with start_python("-c", INTERRUPTED.format(library=library, read=read), path) as process:
        try:
            assert process.stdout.readline() == "reading\n", process.stderr.read()
            process.send_signal(signal.SIGINT)
            printed, errors = process.communicate(timeout=30)
        finally:
            process.kill()
    assert not printed
    assert "KeyboardInterrupt" in errors or "Query interrupted" in errors
