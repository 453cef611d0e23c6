#!/usr/bin/env bash
# Runs clang-tidy on all the C and C++. `make test-builds` writes the commands that it needs.
set -euo pipefail
cd "$(dirname "$0")/.."

exec "$(clang-22 -print-prog-name=run-clang-tidy)" -clang-tidy-binary clang-tidy-22 \
  -p build -quiet -hide-progress "^$PWD/(?!build/).*\.c(pp)?$|/Unity/"
