#!/usr/bin/env bash
# Usage: check_install.sh REQUIREMENT
# Installs the package into a new environment outside the checkout and uses it as a newcomer would.
# With DATAOPS_TENSORFLOW=0, it also checks that TensorFlow plays no part.
set -euo pipefail

fail() { echo "$1" >&2; exit 1; }

root=$(realpath "$(dirname "$0")/..")
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

echo "Installing $1"
python -m venv "$folder/venv"
bin=$folder/venv/bin
"$bin/pip" install --quiet --disable-pip-version-check --no-compile --log "$folder/log" "$1"

page=README.md
[[ ${DATAOPS_TENSORFLOW:-} != 0 ]] || page=docs/pytorch-jax.md
awk '/^```python$/ { inside = 1; next } inside && /^```/ { exit } inside' "$root/$page" >"$folder/example.py"
mkdir "$folder/empty"
cd "$folder/empty"
export XDG_CACHE_HOME=$folder/cache
unset PYTHONPATH
"$bin/python" ../example.py
"$bin/dataops" verify .

if [[ ${DATAOPS_TENSORFLOW:-} == 0 ]]; then
  # The log also covers pip's environment for the build.
  grep -Eo 'Successfully installed .*' ../log >../installed
  grep -q ' pybind11-' ../installed || fail "pip's log does not show what the build installed"
  if grep -E ' tensorflow([-_]cpu)?-[0-9]' ../installed; then fail "pip fetched TensorFlow"; fi
  if "$bin/python" -c 'import tensorflow_dataops' 2>../error; then fail "The ops were installed"; fi
  grep 'ImportError.*DATAOPS_TENSORFLOW=0' ../error || fail "$(<../error)"
fi
