#!/usr/bin/env bash
# Runs every linter, and fails if any does. With --format, rewrites the sources instead.
# --without-tidy leaves out clang-tidy, for a caller that runs tools/tidy.sh beside other work.
set -uo pipefail
cd "$(dirname "$0")/.." || exit

files() { git ls-files -z --cached --others --exclude-standard -- "$@"; }
each_c_file() { files '*.c' '*.cpp' '*.h' | xargs -0 "$@"; }
each_script() { files '*.sh' .ci/run | xargs -0 "$@"; }
maven() { mvn -B -q -Plint,bench,format-1,ready-made "$@"; }

if [ "${1:-}" = --format ]; then
  each_c_file clang-format-22 -i && tools/python.sh -m ruff format -q && maven spotless:apply
  exit
fi

failed=()
check() {
  echo "Linting: $1"
  "${@:2}" || failed+=("$1")
}

check layers tools/check_layers.py
check links tools/check_links.py
check clang-format each_c_file clang-format-22 --dry-run --Werror
check shellcheck each_script shellcheck
check ruff tools/python.sh -m ruff check -q
check "ruff format" tools/python.sh -m ruff format -q --diff
check mypy tools/python.sh -m mypy --no-error-summary
# Cleaning first, as Error Prone sees only what gets compiled.
check "Error Prone and Spotless" maven clean package -DskipTests
[ "${1:-}" = --without-tidy ] || check clang-tidy tools/tidy.sh

if [ ${#failed[@]} -gt 0 ]; then
  printf 'Failed: %s\n' "${failed[@]}" >&2
  exit 1
fi
