#!/usr/bin/env bash
# Usage: check_wheel.sh WHEEL
# Checks that a repaired wheel holds what another machine needs, and nothing of this one.
set -euo pipefail

fail() { echo "$wheel: $1" >&2; exit 1; }
exports() { nm --dynamic --defined-only --format=just-symbols "$1"; }
search_path() { patchelf --print-rpath "$1" | tr : '\n'; }

wheel=$1
prefix=$(python -c 'import sys; print(sys.prefix)')
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
python -m zipfile --extract "$wheel" "$folder"
cd "$folder"
kernels=tensorflow_dataops/_kernels.so
core=dataops_records/libdataops_core.so
native=$(echo dataops_records/_native.*.so)
libraries=("$core" "$native")
if [[ $wheel == *+notf-* ]]; then
  [[ ! -e $kernels ]] || fail "$kernels is there"
else
  libraries+=("$kernels")
fi

for file in {tensorflow_dataops,dataops_records}/py.typed dataops_records/_native.pyi \
  ./*.dist-info/licenses/licenses/{isa-l,zlib,zstd,snappy,lib{deflate,jpeg-turbo,png,webp}}.txt \
  tensorflow_dataops/_built_with.json "${libraries[@]}"; do
  [[ -f $file ]] || fail "$file is missing"
done

[[ ! -e $kernels || -z $(exports "$kernels") ]] || fail "$kernels exports symbols"
[[ $(exports "$native") == PyInit__native ]] || fail "$native must export PyInit__native alone"
if exports "$core" | grep -v 7dataops; then fail "$core exports the symbols above"; fi

[[ -z $(find . -name 'libtensorflow*') ]] || fail "TensorFlow is bundled"
ln -s "$(python -c 'import sysconfig; print(sysconfig.get_path("platlib"))')/tensorflow" .
if ldd "${libraries[@]}" 2>&1 | grep 'not found'; then
  fail "the libraries do not load beside TensorFlow"
fi
rm tensorflow
for library in "${libraries[@]}"; do
  if grep -v -e '^$ORIGIN' -e '^$' <(search_path "$library"); then
    fail "$library searches a folder outside the installation"
  fi
  for needed in $(patchelf --print-needed "$library" | grep -E 'lib(isal|zstd|snappy|deflate|jpeg|png|webp)'); do
    [[ -f tensorflow_dataops.libs/$needed ]] || fail "$needed is not bundled"
  done
done

# The sources are compiled in a temporary folder, against the headers in the environment.
if grep -rlF -e "$prefix/" -e "${TMPDIR:-/tmp}/build-via-sdist" .; then
  fail "the files above hold a path of the build"
fi
echo "$wheel is complete"
