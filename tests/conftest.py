import gc

import pytest


def pytest_collection_finish():
    gc.freeze()  # So that the collections below need not walk all that was imported.


@pytest.fixture(autouse=True, scope="module")
def collect_iterators():
    """An autotuned iterator may wait at its end for as long as it lived, so none must linger."""
    yield
    gc.collect()


@pytest.fixture(autouse=True)
def cache_folder(tmp_path_factory, monkeypatch):
    """Keeps indexes out of the user's cache, and gives the folder that they go to."""
    cache = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache))
    return cache / "tensorflow_dataops"


@pytest.fixture
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def no_seed_afterwards():
    """For tests that set TensorFlow's global seed, which would seed every later random op."""
    import tensorflow as tf

    yield
    tf.random.set_seed(None)
