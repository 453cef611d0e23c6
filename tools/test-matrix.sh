#!/usr/bin/env bash
# Runs the JNI suites on each JDK under each collector that it has, with a thread forcing
# collections. The long stress tests run under G1 only.
set -euo pipefail

results=()
for version in 8 17 21 25; do
  java=$(tools/jdk.sh $version)
  for collector in G1 Parallel Serial Z Shenandoah; do
    options="-XX:+Use${collector}GC -Dsuites.collect=true"
    if ! "$java" "-XX:+Use${collector}GC" -version >/dev/null 2>&1; then
      results+=("absent  JDK $version, $collector")
      continue
    fi
    excluded=stress
    [ $collector != G1 ] || excluded=
    if make -o test-builds test-jni "JAVA=$java" "JVM_ARGS=$options" "SKIP=$excluded"; then
      results+=("passed  JDK $version, $collector")
    else
      results+=("FAILED  JDK $version, $collector")
    fi
  done
done

printf '%s\n' "${results[@]}"
[[ ${results[*]} != *FAILED* ]]
