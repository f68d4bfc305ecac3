#!/usr/bin/env bash
# Usage: first_steps.sh
# Runs the README's first steps in an empty folder, with the `python` and `dataops` on the PATH.
# With DATAOPS_TENSORFLOW=0, only the steps that need no TensorFlow.
set -euo pipefail

heading='## First steps'
[[ ${DATAOPS_TENSORFLOW:-} != 0 ]] || heading='### Without TensorFlow'
steps=$(sed -n "/^$heading\$/,/^## /p" "$(dirname "$0")/../README.md" |
  sed -n '/^```python$/,/^```$/ { /^```/!p }')
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
mkdir "$folder/empty"
cd "$folder/empty"
export XDG_CACHE_HOME=$folder/cache
unset PYTHONPATH

bin=$(dirname "$(command -v python)")
PATH=$bin python -c "${steps:?the README has no first steps}"
PATH=$bin dataops verify numbers
