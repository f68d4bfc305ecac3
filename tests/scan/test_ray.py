"""Runs the tests of Ray Data in one process, so that one cluster serves them all."""

import importlib.util
import os
from pathlib import Path

import pytest
from records import start_python


@pytest.mark.timeout(600)
def test_ray_data_on_two_nodes(tmp_path):
    if not os.environ.get("ONLY_LOOPBACK"):
        pytest.skip("needs the network of build_support/on_loopback.sh")
    if not importlib.util.find_spec("ray"):
        pytest.skip("needs Ray")
    tests = Path(__file__).with_name("on_ray_cluster.py")
    options = ["-q", "--tb=short", "-p", "no:cacheprovider", f"--basetemp={tmp_path}/inner"]
    with start_python("-m", "pytest", *options, tests) as process:
        printed, errors = process.communicate()
    assert process.returncode == 0, printed + errors
