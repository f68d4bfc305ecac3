#!/usr/bin/env bash
# Usage: unpack_arm64.sh FOLDER PACKAGE...
# Unpacks Debian's arm64 packages into FOLDER. apt keeps its state there too, so this needs no
# root and adds no architecture to the system.
set -euo pipefail
mkdir -p "$1/apt/lists/partial"
cd "$1"
shift

apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
  -o "APT::Sandbox::User=$(id -un)" -o "Dir::State::Lists=$PWD/apt/lists"
  -o "Dir::Cache=$PWD/apt" -o Dir::State::status=/dev/null)
# One source without arm64 fails the update, though the others may have what we need.
"${apt[@]}" update || true
# libjpeg-dev is empty: Debian and Ubuntu have the library in packages of different names.
jpeg=$(dpkg-query --search /usr/include/jpeglib.h | cut -d: -f1)
"${apt[@]}" download "${@/#libjpeg-dev/$jpeg}"
for package in *.deb; do dpkg-deb --extract "$package" .; done
rm -r apt ./*.deb
