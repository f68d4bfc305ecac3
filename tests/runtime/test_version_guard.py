"""The import refuses another TensorFlow before it loads the kernels."""

import json
import runpy
import shutil
import sys
from pathlib import Path
from unittest import mock

import pytest
import tensorflow as tf

from tensorflow_dataops._runtime import plugin

BUILT = json.loads((Path(plugin.__file__).parents[1] / "_built_with.json").read_text())
MAJOR, MINOR = map(int, tf.__version__.split(".")[:2])


@pytest.fixture
def load_op_library():
    with mock.patch.object(tf, "load_op_library") as load:
        yield load


def import_plugin(folder: Path, **built_with: str) -> None:
    """Runs a copy of the loader that believes it was compiled against `built_with`."""
    if built_with:
        (folder / "_built_with.json").write_text(json.dumps(BUILT | built_with))
    (folder / "_runtime").mkdir()
    runpy.run_path(str(shutil.copy(plugin.__file__, folder / "_runtime")))


@pytest.mark.parametrize(
    "minor", [f"{MAJOR}.{MINOR - 1}", f"{MAJOR}.{MINOR}0", f"{MAJOR + 1}.{MINOR}"]
)
def test_another_minor_version_is_refused(tmp_path, load_op_library, minor):
    with pytest.raises(ImportError) as raised:
        import_plugin(tmp_path, version=f"{minor}.3")
    name, message = BUILT["distribution"], str(raised.value)
    assert f"compiled against {name} {minor}.3, but this is {name} {tf.__version__}" in message
    assert "pip install --no-build-isolation ." in message
    assert f"pip install '{name}=={minor}.*'" in message
    load_op_library.assert_not_called()


def test_another_distribution_is_refused(tmp_path, load_op_library):
    with pytest.raises(ImportError, match=f"tensorflow-other .* is {BUILT['distribution']} "):
        import_plugin(tmp_path, distribution="tensorflow-other")
    load_op_library.assert_not_called()


def test_another_patch_release_is_accepted(tmp_path, load_op_library):
    import_plugin(tmp_path, version=f"{MAJOR}.{MINOR}.99")
    load_op_library.assert_called_once_with(str(tmp_path / "_kernels.so"))


def test_an_unbuilt_checkout_says_how_to_build(tmp_path, load_op_library):
    with pytest.raises(ImportError, match="Run `make`"):
        import_plugin(tmp_path)
    load_op_library.assert_not_called()


def test_an_installation_without_tensorflow_says_how_to_get_the_rest(tmp_path, monkeypatch):
    (tmp_path / "_built_with.json").write_text("{}")
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    with pytest.raises(ImportError, match="DATAOPS_TENSORFLOW=0.*dataops_records.*pip install"):
        import_plugin(tmp_path)
