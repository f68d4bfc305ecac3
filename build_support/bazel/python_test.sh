#!/usr/bin/env bash
# Runs pytest on the libraries that Bazel built. Arguments go to pytest.
set -euo pipefail

# Runfiles are links into the checkout, where a resolved path would find make's libraries.
cp -RL . "$TEST_TMPDIR/tree"
cd "$TEST_TMPDIR/tree"
# Child processes too must prefer this tree to the editable install in .venv.
export PYTHONPATH=$PWD
exec sh build_support/on_loopback.sh "$PYTHON" -m pytest "$@"
