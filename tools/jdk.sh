#!/usr/bin/env bash
# jdk.sh VERSION: prints the launcher of that JDK, taking it from conda-forge if none is installed.
set -euo pipefail

version=${1:?usage: $0 VERSION}
cached=${CHERI_JNI_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/cheri-jni}/jdk-$version

for release in /usr/lib/jvm/*/release; do
  if grep -qsE "^JAVA_VERSION=\"(1\.)?${version}[.\"]" "$release"; then
    echo "${release%/release}/bin/java"
    exit
  fi
done

if [ ! -x "$cached/bin/java" ]; then
  if ! command -v micromamba >/dev/null; then
    echo "JDK $version is not in /usr/lib/jvm. Install it, or micromamba to download it." >&2
    exit 1
  fi
  micromamba create -q -y -p "$cached" -c conda-forge "openjdk=$version" >&2
fi
echo "$cached/bin/java"
