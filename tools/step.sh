#!/usr/bin/env bash
# step.sh TITLE COMMAND...: prints the title and runs the command, whose output appears only if it
# fails. With V=1 in the environment, the output appears as it comes.
set -uo pipefail

title=${1:?usage: $0 TITLE COMMAND...}
shift
echo "$title"
[ -z "${V:-}" ] || exec "$@"

ninja_line='^\[([0-9]+)/([0-9]+)\] '

# Turns Ninja's lines into a percentage, once the step has proved slow. A terminal gets one line
# that changes, and a file gets a line for each quarter.
show_progress() {
  local line percent quarter=0
  while IFS= read -r line; do
    [[ $SECONDS -ge 3 && $line =~ $ninja_line ]] || continue
    percent=$((100 * BASH_REMATCH[1] / BASH_REMATCH[2]))
    if [ -t 1 ]; then
      printf '%5d%%\r' $percent
    elif ((percent / 25 > quarter)); then
      quarter=$((percent / 25))
      printf '%5d%%\n' $percent
    fi
  done
  [ ! -t 1 ] || printf '      \r'
}

log=$(mktemp) || exit
trap 'rm -f "$log"' EXIT
NINJA_STATUS='[%f/%t] ' "$@" 2>&1 | tee "$log" | show_progress
status=${PIPESTATUS[0]}
if [ "$status" != 0 ]; then
  sed -E -e "\\,$ninja_line,d" -e 's/\x1b\[[0-9;]*m//g' "$log" >&2
  echo "Failed: $title. \`make V=1\` shows every command." >&2
fi
exit "$status"
