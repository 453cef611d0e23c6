#!/usr/bin/env bash
# gradle.sh: prints the launcher of Gradle, taking it from conda-forge if none is on the PATH.
set -euo pipefail

cached=${CHERI_JNI_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/cheri-jni}/gradle

if command -v gradle; then
  exit
fi
if [ ! -x "$cached/bin/gradle" ]; then
  if ! command -v micromamba >/dev/null; then
    echo "Gradle is not on the PATH. Install it, or micromamba to download it." >&2
    exit 1
  fi
  micromamba create -q -y -p "$cached" -c conda-forge gradle=9 >&2
fi
echo "$cached/bin/gradle"
