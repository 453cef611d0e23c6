#!/usr/bin/env bash
# compare.sh PROGRAM INPUT: the sandboxed and the reference build of PROGRAM must both succeed, and
# print the same. Each runs in an empty folder.
set -euo pipefail

for variant in reference sandboxed; do
  folder=build/$variant/$1.run
  rm -rf "$folder"
  mkdir "$folder"
  (cd "$folder" && timeout 600 "../$1" >output) <"$2"
done
test -s "build/reference/$1.run/output"
diff "build/reference/$1.run/output" "build/sandboxed/$1.run/output"
echo "$1 gives a plain build's results"
