"""Runs the examples, and the Python in the README and the docs."""

import re
import runpy
import signal

import pytest
from pages import PAGES, ROOT, blocks, names_a_bucket, run_page
from records import numbered, outputs_of, run_python, start_python, write

# tests/storage/buckets runs the others, against a server of its own.
LOCAL_PAGES = [page for page in PAGES if blocks(page) and not names_a_bucket(page)]


@pytest.mark.parametrize("page", LOCAL_PAGES, ids=lambda page: page.name)
def test_the_programs_on_a_page_run(page, scratch_folder):
    run_page(page)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_demo_runs_on_a_users_files(tmp_path):
    write(tmp_path / "a", numbered(600), "GZIP")
    write(tmp_path / "b c", numbered(400))
    write(tmp_path / "empty", [])
    output = run_python(ROOT / "examples/demo.py", tmp_path / "*")
    assert "mixed 1,000 records" in output
    assert "Cardinality: 1,000 records" in output
    assert "[150, 150, 150, 150]" in output
    assert "RecordInput: drew" in output


def test_the_demo_decodes_images(tmp_path, capsys):
    runpy.run_path(str(ROOT / "examples/demo.py"))["race_on_images"](str(tmp_path), count=8)
    assert "batches of (8, 224, 224, 3) float32" in capsys.readouterr().out


@pytest.mark.parametrize("framework, module", [("keras", "keras"), ("pytorch", "torch")])
def test_a_classifier_learns_from_jpegs(framework, module, capsys, no_seed_afterwards):
    pytest.importorskip(module)
    main = runpy.run_path(str(ROOT / "examples/train_images.py"))["main"]
    main([framework, "--size=12", "--epochs=2"])
    assert float(capsys.readouterr().out.split("Accuracy: ")[1]) > 0.9


def test_training_resumes_where_it_was_saved(tmp_path, capsys, no_seed_afterwards):
    script = ROOT / "examples/resume_training.py"
    killed = start_python(script, tmp_path, 27)
    killed.communicate()
    assert killed.returncode == -signal.SIGKILL

    def run():
        runpy.run_path(str(script))["main"](tmp_path, kill_after=0)
        return capsys.readouterr().out.splitlines()

    resumed, unbroken = run(), run()
    assert (resumed[0], unbroken[0]) == ("Epoch 2/3", "Epoch 1/3")
    assert resumed[-1] == unbroken[-1]


@pytest.mark.parametrize("framework, name", [("torch", "pytorch"), ("jax", "jax")])
def test_a_model_learns_without_tensorflow(tmp_path, framework, name):
    pytest.importorskip(framework)
    hidden = tmp_path / "hidden"
    hidden.mkdir()
    (hidden / "tensorflow.py").write_text("raise ImportError")
    environment = {"PYTHONPATH": f"{hidden}:{ROOT}", "JAX_PLATFORMS": "cpu"}
    script = ROOT / f"examples/train_{name}.py"
    output = run_python(script, tmp_path, env=environment)
    assert float(output.removeprefix("Accuracy: ")) > 0.95
    if framework == "torch":
        assert run_python(script, tmp_path, env=environment) == f"Going on in epoch 2\n{output}"


def test_a_language_model_is_killed_on_two_ranks_and_resumed_on_three(tmp_path):
    pytest.importorskip("torch")

    def start(ranks, *arguments):
        script = ROOT / "examples/train_language_model.py"
        meeting = f"--init-method=file://{tmp_path}/meeting-of-{ranks}"
        world = {"WORLD_SIZE": str(ranks), "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
        return [
            start_python(script, tmp_path, meeting, *arguments, env={**world, "RANK": str(rank)})
            for rank in range(ranks)
        ]

    killed = start(2, "--kill-after=25")
    errors = [process.communicate()[1] for process in killed]
    # The slower rank may first notice that the other is gone.
    assert -signal.SIGKILL in [process.returncode for process in killed], errors
    first, *_, loss, last = outputs_of(start(3))[0].splitlines()
    assert first == "3 ranks begin at step 20"
    assert float(loss.split()[-1]) < 1  # Guessing gives 3.47.
    assert re.fullmatch(r"Trained on (\d+) of \1 rows", last)
