#!/usr/bin/env bash
# compare.sh PROGRAM INPUT [VARIANT]: the sandboxed and the reference build of PROGRAM must both
# succeed, and print the same. Each runs in an empty folder.
set -euo pipefail

tested=${3:-sandboxed}
runs=build/$tested/$1.run
rm -rf "$runs"
for variant in reference "$tested"; do
  program=$PWD/build/$variant/$1
  mkdir -p "$runs/$variant"
  (cd "$runs/$variant" && timeout 600 "$program" >output) <"$2"
done
test -s "$runs/reference/output"
diff "$runs/reference/output" "$runs/$tested/output"
echo "$1, built as $tested, gives a plain build's results"
