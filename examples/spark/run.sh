#!/usr/bin/env bash
# run.sh [JVM OPTION...]: runs the job on two local executors, first plain and then sandboxed. It
# fails unless the bad block costs the first an executor, and the second only a task.
set -euo pipefail
cd "$(dirname "$0")/target"

# A local cluster starts its executors from SPARK_HOME/jars, and keeps their logs in SPARK_HOME/work.
export SPARK_HOME=$PWD SPARK_SCALA_VERSION=2.12 SPARK_LOCAL_IP=127.0.0.1 SPARK_LOCAL_HOSTNAME=localhost

# job NAME EXECUTOR-OPTIONS [JVM OPTION...]
job() {
  echo "== $1"
  java -cp 'classes:jars/*' -XX:+IgnoreUnrecognizedVMOptions \
    --add-opens=java.base/{java.lang.invoke,java.nio,java.util,sun.nio.ch}=ALL-UNNAMED \
    '-Dspark.master=local-cluster[2,1,1024]' -Dspark.ui.enabled=false -Dspark.task.maxFailures=1 \
    -Dspark.scheduler.minRegisteredResourcesRatio=1 -Dspark.cores.max=2 \
    "-Dspark.executor.extraClassPath=$PWD/classes" \
    "-Dspark.executor.extraJavaOptions=-XX:-CreateCoredumpOnCrash $2" \
    "${@:3}" example.ArchiveLogs 2>"$1.log" | tee "$1.out"
}

value() { sed -n "s/^$2: //p" "$1.out"; }

expect() {
  [ "$(value "$1" "$2")" = "$3" ] && return
  echo "In the $1 run, \"$2\" should be $3. See $PWD/$1.log." >&2
  exit 1
}

job plain "" "$@"
job sandboxed "-javaagent:$PWD/jars/cheri-jni-0.1.0.jar=strict" "$@"

expect plain "lost executors" 1
expect sandboxed "sandboxed codecs in each executor" 3
expect sandboxed "failed tasks" 1
expect sandboxed "lost executors" 0
expect sandboxed "archived bytes" "$(value plain "archived bytes")"
expect sandboxed "archived bytes afterwards" "$(value plain "archived bytes")"

compare() {
  awk -v what="$1" -v plain="$(value plain "$1")" -v sandboxed="$(value sandboxed "$1")" 'BEGIN {
    printf "%s: %s sandboxed, %s plain, ratio %.2f\n", what, sandboxed, plain, sandboxed / plain }'
}

echo "== comparison"
compare "median seconds"
compare "median processor seconds of its tasks"
