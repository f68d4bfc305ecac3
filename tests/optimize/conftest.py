import pytest
from optimize_checks import example, sequence_example, write_files


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    return write_files(tmp_path_factory.mktemp("examples"), example)


@pytest.fixture(scope="session")
def sequence_files(tmp_path_factory):
    return write_files(tmp_path_factory.mktemp("sequences"), sequence_example)


@pytest.fixture(autouse=True)
def batched_forms_hold(capfd):
    """A wrong rule would otherwise hide behind the rows that are then computed one by one."""
    yield
    warnings = [line for line in capfd.readouterr().err.splitlines() if "record by record" in line]
    assert not warnings
