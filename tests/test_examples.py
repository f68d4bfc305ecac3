"""Runs the examples, and the Python in the README and the docs."""

import re
from pathlib import Path

import pytest
from records import numbered, run_python, write

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def python_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [*filter(python_blocks, PAGES)], ids=lambda page: page.name)
def test_the_python_on_a_page_runs(page, tmp_path, monkeypatch):
    """A page's blocks run in order, in a folder where the README's first one has written data."""
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in [python_blocks(PAGES[0])[0], *python_blocks(page)]:
        exec(compile(block, page.name, "exec"), names)
    assert list(tmp_path.glob("*.tfrecord"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text()):
        assert (page.parent / target).exists(), target


def test_the_demo_runs_on_a_users_files(tmp_path):
    write(tmp_path / "a", numbered(600), "GZIP")
    write(tmp_path / "b c", numbered(400))
    write(tmp_path / "empty", [])
    output = run_python(ROOT / "examples/demo.py", tmp_path / "*")
    assert "mixed 1,000 records" in output
    assert "Cardinality: 1,000 records" in output
    assert "[150, 150, 150, 150]" in output
    assert "RecordInput: drew" in output


def test_training_resumes_where_it_was_saved(tmp_path):
    script = ROOT / "examples/resume_training.py"
    interrupted = run_python(script, tmp_path).splitlines()
    assert "status -9" in interrupted[1]
    assert interrupted[2].startswith("Starting at position 1250,")
    (tmp_path / "checkpoints").rename(tmp_path / "earlier")
    assert run_python(script, tmp_path, "survivor").splitlines()[-1] == interrupted[-1]
