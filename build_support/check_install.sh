#!/usr/bin/env bash
# Usage: check_install.sh REQUIREMENT
# Installs the package into a new environment outside the checkout and uses it as a newcomer would.
# With DATAOPS_TENSORFLOW=0, it also checks that TensorFlow plays no part.
set -euo pipefail

fail() { echo "$1" >&2; exit 1; }

root=$(realpath "$(dirname "$0")/..")
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

unset PYTHONPATH
echo "Installing $1"
python -m venv "$folder/venv"
bin=$folder/venv/bin
install=("$bin/pip" install --quiet --disable-pip-version-check --no-compile --log "$folder/log")
if [[ $1 == *.whl ]]; then
  # With no compiler in reach.
  PATH=$bin "${install[@]}" --only-binary=:all: "$1"
else
  "${install[@]}" "$1"
fi
PATH=$bin:$PATH "$root/build_support/first_steps.sh"

if [[ ${DATAOPS_TENSORFLOW:-} == 0 ]]; then
  cd "$folder"
  # The log also covers pip's environment for the build.
  grep -Eo 'Successfully installed .*' log >installed
  [[ $1 == *.whl ]] || grep -q ' pybind11-' installed ||
    fail "pip's log does not show what the build installed"
  if grep -E ' tensorflow([-_]cpu)?-[0-9]' installed; then fail "pip fetched TensorFlow"; fi
  if "$bin/python" -c 'import tensorflow_dataops' 2>error; then fail "The ops were installed"; fi
  grep 'ImportError.*DATAOPS_TENSORFLOW=0' error || fail "$(<error)"
fi
