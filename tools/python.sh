#!/usr/bin/env bash
# Runs Python with the packages in requirements.txt, for the proofs, linters and benchmarks.
set -euo pipefail

requirements=$(dirname "$0")/requirements.txt
cache=${CHERI_JNI_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/cheri-jni}
# Checkouts with different requirements share the cache.
environment=$cache/python-$(sha256sum <"$requirements" | cut -c1-12)

if ! cmp -s "$requirements" "$environment/requirements.txt"; then
  echo "Installing Python packages" >&2
  python3 -m venv --clear "$environment"
  "$environment/bin/pip" install -q --disable-pip-version-check -r "$requirements" >&2
  cp "$requirements" "$environment"
fi
exec "$environment/bin/python" "$@"
