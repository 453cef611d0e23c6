#!/bin/bash
# Tries each subcommand of cheri-jni. Usage: command_test.sh STAGE PROBE_CLASS EXAMPLE_POLICY
set -euo pipefail
stage=$1 probe=$2 policy=$3
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

# expect STATUS TEXT ARGUMENT...
expect() {
  local wanted=$1 text=$2 status=0 output
  shift 2
  output=$("$stage/bin/cheri-jni" "$@" 2>&1) || status=$?
  if [[ ! $status =~ ^$wanted$ || $output != *"$text"* ]]; then
    printf 'cheri-jni %s: wanted %s and "%s", but got %s and:\n%s\n' \
      "$*" "$wanted" "$text" "$status" "$output"
    exit 1
  fi
}

expect 0 'cheri-jni policy check FILE' inspect --help
expect 0 'cheri-jni 0.' --version
expect 2 'Usage:' policy

expect 0 'may connect to localhost:5432' policy check "$policy"
printf 'db.read = /tmp\r\ndb.memroy = 1g\r\n' >"$scratch/typo"
expect 1 "typo:2: unknown key 'db.memroy'" policy check "$scratch/typo"
printf 'z.isolation = none\n*.isolation = none\n' >"$scratch/plain"
expect 0 $'Library z\n  warning: runs with no sandbox' policy check "$scratch/plain"
expect 0 $'does not name\n  warning: runs with no sandbox' policy check "$scratch/plain"
expect 1 'missing: cannot read the policy' policy check "$scratch/missing"

printf 'z.isolation = process\nz.syscall.read = errno EIO if arg2 == 0x1234\n' >"$scratch/process"
expect 0 'the rules on read do not apply to preadv2' policy check "$scratch/process"
expect 0 $'The seccomp filter of z\n     0  load the ABI' policy check --filter "$scratch/process"
expect 0 'if == 0x1234 go to' policy check --filter "$scratch/process"
expect 0 'so there is no filter' policy check --filter "$scratch/plain"
echo '*.isolation = process' >"$scratch/others"
expect 0 'The seccomp filter of every other library' policy check --filter "$scratch/others"
expect 2 'Usage:' policy check --filter
seq -f 'z.syscall.read = deny if arg2 == %g' 1100 >>"$scratch/process"
expect 1 "process: z: the policy's rules need a seccomp filter of" policy check "$scratch/process"

expect 0 'Sandbox class:  probe' inspect "$probe"
expect 0 'Plain libraries that it replaces: none' inspect "$probe"
expect 0 '  start_thread' inspect "$probe"
expect 0 '  a.b_c.D.load([Ljava/lang/String;)' inspect "$probe"
expect 1 'not a sandbox class' inspect "$stage/bin/cheri-jni"

# The jar may not be built yet, which is a failure of its own.
expect '[01]' 'ok      its overflow by one byte is a fault' doctor
JAVA_HOME=$scratch expect 1 'FAILED  Java runs' doctor
