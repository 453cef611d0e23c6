#!/usr/bin/env bash
# zlib builds with its own configure and make given only CC, and with its own CMake given only the
# toolchain file. Either way, the result is a sandboxed program that interoperates with gzip.
set -euo pipefail

stage=$PWD/build/stage
work=$PWD/build/sandboxed/own-builds
zlib=$(tools/fetch.py zlib-1.2.11)

check_minigzip() {
  "$stage/bin/cheri-jni" inspect "$1" >/dev/null
  "$1" <zlib.h | gzip -d | cmp - "$zlib/zlib.h"
  gzip <zlib.h | "$1" -d | cmp - "$zlib/zlib.h"
}

# Both builds write into the source folder, so each gets a copy.
rm -rf "$work"
mkdir -p "$work"
cp -R "$zlib" "$work/configure"
cp -R "$zlib" "$work/cmake"

cd "$work/configure"
CC=$stage/bin/cheri-cc CFLAGS=-w sh configure --static
MAKEFLAGS='' make --silent minigzip
check_minigzip ./minigzip

cd "$work/cmake"
export CFLAGS=-w CMAKE_POLICY_VERSION_MINIMUM=3.5
cmake -B out -G Ninja -Wno-dev --toolchain "$stage/share/cheri-jni/toolchain.cmake"
ninja -C out minigzip
check_minigzip out/minigzip

echo "zlib builds with its own configure, make and CMake"
