#!/usr/bin/env bash
# check.sh CC MODEL GUARD...: Spin must find no failed assertion, deadlock or starvation in the
# model, and must find one when any of the guards is taken out.
set -euo pipefail

cc=$1
model=$(realpath "$2")
shift 2
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

# search OPTION...: succeeds if a full search finds no error, and ends the script if it is not full.
search() {
  ./pan "$@" -m100000 -w20 >pan.log
  if grep -q 'errors: [1-9]' pan.log; then
    return 1
  fi
  if grep -qE 'max search depth too small|Search not completed' pan.log ||
    ! grep -q 'errors: 0' pan.log; then
    cat pan.log
    exit 2
  fi
}

# holds [FLAG]. Spin looks for deadlock only without the LTL claim, so there are two searches.
# The second assumes weak fairness.
holds() {
  spin "-P$cc -E -x c" "$@" -a "$model" >spin.log || { cat spin.log && exit 2; }
  "$cc" -w -DNOCLAIM -DSAFETY -o pan pan.c || exit 2
  search || return
  "$cc" -w -DNOREDUCE -DNFAIR=3 -o pan pan.c || exit 2
  search -a -f
}

if ! holds; then
  cat pan.log
  exit 1
fi
for guard in "$@"; do
  if holds "-DWITHOUT_$guard"; then
    echo "$model does not fail without $guard"
    exit 1
  fi
  echo "without $guard: $(grep -m1 '^pan:1:' pan.log)"
done
