"""What all commands share, and `count`, `verify` and `index`."""

import csv
import gzip
import os
import pty
import signal
from pathlib import Path

import pytest
from command_line import COMPRESSIONS, dataops, finish, numbered, read, start, write
from records import flip

REAL_FILES = Path(__file__).parents[3] / "shared" / "real-files"
COMMANDS = [["count"], ["verify"], ["inspect"], ["head"], ["index"], ["convert", "--out", "out"]]
every_command = pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])


pytestmark = pytest.mark.usefixtures("scratch_folder")


def names(result):
    return [file["path"] for file in result.json["files"]]


@pytest.mark.parametrize("command", ["count", "verify", "inspect", "index"])
def test_totals_and_compression(command):
    for count, compression in enumerate(COMPRESSIONS, start=3):
        write(Path(f"data/{count}"), numbered(count), compression)
        write(Path(f"data/{count}-empty"), [], compression)
    for _ in "without indexes", "with them":
        result = dataops(command, "data", "--json")
        assert (result.code, result.err, result.json["records"]) == (0, "", 12)
        found = [(file["compression"], file["records"]) for file in result.json["files"]]
        assert found == [
            ("none", 3),
            ("none", 0),
            ("gzip", 4),
            ("gzip", 0),
            ("zlib", 5),
            ("zlib", 0),
        ]


def test_count_prints_a_table():
    write(Path("a"), numbered(100))
    write(Path("b"), numbered(7))
    assert dataops("count", "b", "a") == (0, "  7  b\n100  a\n107  total\n", "")


def test_paths_globs_and_folders():
    for name in "d/b", "d/a, ü 1", "d/sub/c", "d/.hidden", "d/.git/x", "[x]", "-dash":
        write(Path(name), numbered(1))
    Path("d/sub/loop").symlink_to("..")
    inside = ["d/a, ü 1", "d/b", "d/sub/c"]
    assert names(dataops("verify", "--json", "d")) == inside
    assert names(dataops("verify", "--json", "[x]", "d/?", "--", "-dash")) == [
        "[x]",
        "d/b",
        "-dash",
    ]
    Path("d/sub/loop").unlink()
    assert names(dataops("verify", "--json", "d/**")) == inside


def test_a_folder_passes_over_sidecars_and_says_so():
    write(Path("d/train"), numbered(2))
    Path("d/dataset_info.json").write_text('{"name": "d"}')
    result = dataops("count", "d", "--json")
    assert (result.code, names(result)) == (0, ["d/train"])
    assert "skipping d/dataset_info.json" in result.err


@every_command
def test_odd_file_names_are_escaped(command):
    name = os.fsdecode(b"bad\xff\x1b[2J\n[red]")
    flip(write(Path("plain"), numbered(3)), 50).rename(name)
    result = dataops(*command, name)
    assert result.code == 1
    assert r"bad\xff\x1b[2J\n[red]" in result.out + result.err
    assert "\x1b" not in result.out + result.err
    first = dataops(*command, name, "--json").lines[0]
    assert first.get("files", [first])[0]["path"] == "bad\\xff\x1b[2J\n[red]"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["count"], "Missing argument"),
        (["recount", "a"], "No such command"),
        (["verify", "a", "--fast"], "No such option"),
        (["verify", "a", "missing"], "missing: no such file"),
        (["verify", "a/b"], "a/b: no such file"),
        (["verify", ""], "'': no such file"),
        (["verify", "x*"], "no file matches x*"),
        (["verify", "empty"], "no data files"),
        (["head", "a", "-n", "-1"], "Invalid value"),
        (["inspect", "a", "--sample", "0"], "Invalid value"),
        (["index", "a", "--dali"], "--dali needs --index-dir"),
    ],
)
def test_wrong_use(arguments, message):
    write(Path("a"), numbered(1))
    Path("empty").mkdir()
    result = dataops(*arguments)
    assert (result.code, result.out) == (2, "")
    assert message in result.err


@every_command
def test_files_of_other_formats_are_named(command):
    contents = {
        "Parquet": b"PAR1" + bytes(range(200)),
        "LZ4": b"\x04\x22\x4d\x18" + bytes(range(200)),
        "JSON": b'{"a": 1}\n',
        "Git LFS": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n",
        "it looks like JSON": gzip.compress(b'{"label": 1}\n' * 9),
        "text": b"a,b,c\n" * 9,
        "nothing is left": bytes(range(200)),
    }
    for kind, content in contents.items():
        Path("file").write_bytes(content)
        result = dataops(*command, "file")
        assert result.code == 1
        assert "not a TFRecord file" in result.out + result.err
        assert kind in result.out + result.err


@every_command
def test_unreadable_files_do_not_hide_the_others(command):
    os.mkfifo("pipe")
    Path("dangling").symlink_to("nowhere")
    Path("overlong").symlink_to("x" * 300)
    write(Path("good"), numbered(2))
    result = dataops(*command, "pipe", "dangling", "overlong", "good", "--json")
    assert result.code == 1
    assert "pipe: not a regular file" in result.out + result.err
    assert "dangling: No such file" in result.out + result.err
    assert "overlong: File name too long" in result.out + result.err
    assert '"good"' in result.out


@pytest.mark.parametrize("command", ["verify", "count", "index"])
def test_each_damaged_range_is_listed(command):
    path = flip(flip(write(Path("a"), numbered(10)), 2 * 36 + 15), 5 * 36 + 1)
    path.write_bytes(path.read_bytes()[:-3])
    result = dataops(command, "a", "--json")
    assert (result.code, result.json["ok"], result.json["records"]) == (1, False, 7)
    damage = result.json["files"][0]["damage"]
    ranges = [(lost["record"], lost["begin"], lost["end"]) for lost in damage]
    assert ranges == [(2, 72, 108), (5, 180, 216), (9, 324, 357)]
    result = dataops(command, "a")
    assert "a: record 2, bytes 72 to 108: corrupt payload" in result.out + result.err


@pytest.mark.parametrize("compression", ["gzip", "zlib"])
def test_verify_notices_a_cut_trailer(compression):
    path = write(Path("a"), numbered(10), compression)
    path.write_bytes(path.read_bytes()[:-1])
    result = dataops("verify", "a")
    assert result.code == 1
    assert "of the uncompressed data" in result.out


def test_verify_does_not_trust_an_index():
    path = write(Path("a"), numbered(10_000))
    assert dataops("index", "a").code == 0
    flip(path, 20_000)  # Between the samples that identify the file.
    assert dataops("verify", "a").code == 1


def test_index_rebuilds_a_corrupt_index():
    write(Path("a"), numbered(100))
    assert dataops("index", "a", "--index-dir", "indexes") == (
        0,
        "Indexed 100 records in 1 file\n",
        "",
    )
    (index,) = Path("indexes").glob("by-stamp/*")
    intact = index.read_bytes()
    flip(index, len(intact) - 9)
    assert dataops("index", "a", "--index-dir", "indexes").code == 0
    assert index.read_bytes() == intact
    assert not Path(".cache").exists()


def test_an_unwritable_index_folder_fails_index_but_not_count():
    write(Path("a"), numbered(3))
    for command, code in ("count", 0), ("index", 1):
        result = dataops(command, "a", "--index-dir", Path("a", command).absolute())
        assert result.code == code
        assert "Cannot write an index" in result.err


def test_dali_export():
    write(Path("data/train/part"), [bytes(100), bytes(5)])
    write(Path("data/test/part"), [b""])
    result = dataops("index", "data", "--dali", "--index-dir", "idx", "--json")
    assert result.code == 0
    exported = [file["dali_index"] for file in result.json["files"]]
    assert exported == ["idx/test/part.idx", "idx/train/part.idx"]
    assert [Path(path).read_text() for path in exported] == ["0 16\n", "0 116\n116 21\n"]


def test_dali_export_refuses_what_the_format_cannot_express():
    write(Path("packed"), numbered(3), "gzip")
    flip(write(Path("damaged"), numbered(3)), 50)
    write(Path("good"), numbered(3))
    result = dataops("index", "packed", "damaged", "good", "--dali", "--index-dir", "idx")
    assert result.code == 1
    assert "packed: no DALI index for a compressed file" in result.err
    assert "damaged: no DALI index for a damaged file" in result.err
    assert {name for name in os.listdir("idx") if not name.endswith(".index")} == {
        "by-stamp",
        "good.idx",
    }


def test_dali_export_spares_its_input():
    write(Path("a"), numbered(1))
    write(Path("a.idx"), numbered(2))
    assert dataops("index", "a", "a.idx", "--dali", "--index-dir", ".").code == 2
    assert read("a.idx") == numbered(2)


@pytest.mark.skipif(not REAL_FILES.is_dir(), reason="needs ../shared/real-files")
def test_real_files():
    with open(REAL_FILES / "SOURCES.tsv") as table:
        rows = {row["file"]: row for row in csv.DictReader(table, delimiter="\t")}
    for command in "count", "verify", "inspect":
        result = dataops(command, REAL_FILES, "--json")
        assert (result.code, len(names(result))) == (0, len(rows))
        for file in result.json["files"]:
            row = rows[Path(file["path"]).name]
            assert file["records"] == int(row["records"])
            assert file["compression"] == row["compression"].lower()


def test_the_process_imports_little_and_is_quiet_in_a_pipe():
    write(Path("a"), [b"\n\0"])
    list_modules = (
        "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    )
    for command, unwanted in ("count", {"google.protobuf", "rich.console"}), ("inspect", set()):
        result = finish(start(command, "a", before=list_modules))
        (modules,) = result.err.splitlines()
        assert result.code == 0
        assert not set(modules.split()) & {"tensorflow", "numpy", *unwanted}


def test_progress_shows_on_a_terminal():
    write(Path("a"), numbered(3))
    screen, terminal = pty.openpty()
    result = finish(start("verify", "a", "--json", stderr=terminal, env={"TERM": "xterm"}))
    shown = os.read(screen, 2**16)
    os.close(screen)
    os.close(terminal)
    assert result.json["ok"]
    assert b"Verifying" in shown


def test_a_closed_pipe_is_silent():
    write(Path("a"), numbered(10_000))
    with start("head", "a", "-n", 10_000) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", -signal.SIGPIPE)


def test_full_standard_output_is_one_line_of_error():
    write(Path("a"), numbered(1))
    with open("/dev/full", "w") as full:
        result = finish(start("count", "a", stdout=full))
    assert (result.code, result.err) == (1, "dataops: No space left on device\n")


def test_a_terminal_that_lacks_a_letter():
    write(Path("ü"), numbered(1))
    result = finish(start("count", "ü", env={"PYTHONIOENCODING": "ascii"}))
    assert result == (0, "1  \\xfc\n1  total\n", "")
