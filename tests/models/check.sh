#!/usr/bin/env bash
# check.sh CC MODEL GUARD...: Spin must find no error in the model, under weak fairness, and must
# find one when any of the guards is taken out.
set -euo pipefail

cc=$1
model=$(realpath "$2")
shift 2
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

# errors [FLAG]: how many errors a full search finds.
errors() {
  spin "-P$cc -E -x c" "$@" -a "$model" >spin.log || { cat spin.log >&2 && return 1; }
  "$cc" -w -DNOREDUCE -o pan pan.c
  ./pan -a -f -m100000 -w20 >pan.log
  if grep -q 'max search depth too small' pan.log; then
    echo "the search was cut short" >&2
    return 1
  fi
  sed -n 's/.*errors: //p' pan.log
}

if [ "$(errors)" != 0 ]; then
  cat pan.log
  exit 1
fi
for guard in "$@"; do
  if [ "$(errors "-DWITHOUT_$guard")" != 1 ]; then
    echo "$model does not fail without $guard"
    exit 1
  fi
  echo "without $guard: $(grep -m1 '^pan:1:' pan.log)"
done
