#!/usr/bin/env bash
# Usage: check_install.sh REQUIREMENT
# Installs the package into a new environment outside the checkout and uses it as a newcomer would.
set -euo pipefail

readme=$(realpath "$(dirname "$0")/../README.md")
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

echo "Installing $1"
python -m venv "$folder/venv"
bin=$folder/venv/bin
"$bin/pip" install --quiet --disable-pip-version-check --no-compile "$1"

awk '/^```python$/ { inside = 1; next } inside && /^```/ { exit } inside' "$readme" >"$folder/example.py"
mkdir "$folder/empty"
cd "$folder/empty"
export XDG_CACHE_HOME=$folder/cache
"$bin/python" ../example.py
"$bin/dataops" verify ./*.tfrecord
