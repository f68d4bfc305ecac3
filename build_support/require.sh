#!/usr/bin/env bash
# Usage: require.sh PACKAGE...
# Makes sure that what these Debian packages provide is here, however it was installed. Installs
# what is missing if that needs no password; otherwise prints the command and fails.
set -euo pipefail

has_header() { ${CXX:-g++} ${CXXFLAGS:-} -E -xc++ -include "$1" /dev/null; }

is_present() {
  case $1 in
    g++) ${CXX:-g++} --version ;;
    zlib1g-dev) has_header zlib.h ;;
    libzstd-dev) has_header zstd.h ;;
    libsnappy-dev) has_header snappy.h ;;
    libdeflate-dev) has_header libdeflate.h ;;
    libjpeg-dev) has_header jpeglib.h ;;
    libpng-dev) has_header png.h ;;
    libwebp-dev) has_header webp/decode.h ;;
    libisal-dev) has_header isa-l.h ;;
    libgtest-dev) has_header gtest/gtest.h ;;
    python3-venv) "${PYTHON:-python3}" -c 'import ensurepip' ;;
    python3-dev)
      test -e "$("${PYTHON:-python3}" -c 'import sysconfig as s; print(s.get_path("include"))')/Python.h"
      ;;
    libclang-rt-dev) compgen -G "$(clang --print-runtime-dir)/libclang_rt.fuzzer*" ;;
    g++-aarch64-linux-gnu) command -v aarch64-linux-gnu-g++ ;;
    qemu-user) command -v qemu-aarch64 ;;
    bazel-skylib) test -d /usr/share/bazel/tools/skylib ;;
    *) command -v "$1" ;;
  esac &>/dev/null
}

missing=()
for package; do is_present "$package" || missing+=("$package"); done
((${#missing[@]})) || exit 0

apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
((EUID == 0)) || apt=(sudo -n "${apt[@]}")
if command -v apt-get >/dev/null && "${apt[@]}" --version &>/dev/null; then
  echo "Installing ${missing[*]}"
  # One job at a time, since `update` does not wait for apt's lock.
  exec 9<"$0"
  flock 9
  # One unreachable source fails the update, though the others may have what we need.
  "${apt[@]}" update || true
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}" </dev/null >/dev/null && exit 0
fi
echo "Missing: ${missing[*]}. On Debian or Ubuntu, run:" >&2
echo "  sudo apt-get install ${missing[*]}" >&2
exit 1
