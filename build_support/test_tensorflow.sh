#!/usr/bin/env bash
# Usage: test_tensorflow.sh REQUIREMENT [PYTEST_ARGUMENT...]
# Builds and tests a copy of the checkout against another TensorFlow, in a new environment.
set -euo pipefail
cd "$(dirname "$0")/.."

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
mkdir "$folder/source"
git ls-files -z | xargs -0 cp --parents --target-directory="$folder/source"
python -m venv "$folder/venv"

cd "$folder/source"
pip_install=(../venv/bin/pip install --quiet --disable-pip-version-check)
echo "Building against $1"
"${pip_install[@]}" "$1" 'setuptools>=77' pybind11
"${pip_install[@]}" --no-build-isolation --editable '.[test]'
cat tensorflow_dataops/_built_with.json
build_support/on_loopback.sh "$folder/venv/bin/python" -m pytest "${@:2}"
