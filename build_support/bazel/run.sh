#!/usr/bin/env bash
# Usage: run.sh [COMMAND [ARGUMENT...]]
# Runs the bazel on PATH. If there is none, or bazelisk cannot download one, runs conda-forge's.
# With no command, it only installs that.
set -euo pipefail
cd "$(dirname "$0")/../.."

# --batch leaves no server behind.
if bazel --version &>/dev/null; then
  (($#)) || exit 0
  exec bazel --batch "$@"
fi

prefix=$PWD/build/bazel-$(<.bazelversion)
if [[ ! -x $prefix/bin/bazel ]]; then
  if ! command -v micromamba >/dev/null; then
    echo "Install bazelisk as bazel, or micromamba to get Bazel from conda-forge." >&2
    exit 1
  fi
  micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "bazel=$(<.bazelversion)"
fi
(($#)) || exit 0
JAVA_HOME=$prefix/lib/jvm exec "$prefix/bin/bazel" --batch "$1" --config=offline "${@:2}"
