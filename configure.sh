#!/usr/bin/env bash
# Usage: configure.sh [EXTRA...]
# Sets up a checkout for make and Bazel: system packages, .venv and the compiler flags in build/.
# Asks nothing and is safe to repeat. PYTHON chooses the interpreter of a new .venv.
# Each EXTRA of pyproject.toml, such as frameworks or bench, is installed too.
set -euo pipefail
cd "$(dirname "$0")"
# The tests compare with TensorFlow, so a checkout always has it.
unset DATAOPS_TENSORFLOW

build_support/require.sh g++ make python3-venv python3-dev $(<build_support/codec_packages.txt)
build_support/require.sh ccache || echo "Going on without ccache: rebuilds will be slower." >&2
if [[ ${DATAOPS_ISAL:-} != 0 ]]; then
  build_support/require.sh libisal-dev || echo "Going on without ISA-L: GZIP will be slower." >&2
fi

[[ -x .venv/bin/python ]] || "${PYTHON:-python3}" -m venv .venv
pip_install=(.venv/bin/python -m pip install --quiet --disable-pip-version-check)

echo "Installing TensorFlow and the development tools into .venv"
grep -m1 '^requires = ' pyproject.toml | grep -o '"[^"]*"' | xargs "${pip_install[@]}"
"${pip_install[@]}" "$(.venv/bin/python -c 'from build_support import backend; print(backend.TENSORFLOW)')"
extras=$(echo dev "$@" | tr ' ' ,)
# The libraries are left to make, which rebuilds only what changed.
DATAOPS_SKIP_LIBRARIES=1 "${pip_install[@]}" --no-build-isolation --editable ".[$extras]"

TF_CPP_MIN_LOG_LEVEL=3 .venv/bin/python -m build_support.write_config build
