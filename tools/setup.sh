#!/usr/bin/env bash
# setup.sh [build|test|lint|bench|rivals]: makes sure that the tools for that job are there. As root on
# Debian it installs the missing ones. Anyone else is told the one command to run.
set -euo pipefail

job=${1:-build}
missing=()
# Its compiler sees only its own libraries, so an environment from conda-forge holds everything.
conda="clang=22 clangxx=22 clang-tools=22 compiler-rt=22 llvmdev=22 clangdev=22 lld=22 cmake"
conda+=" ninja gtest openjdk=17 maven python pip rust shellcheck"

# need DEBIAN-PACKAGE PROBE...
need() { "${@:2}" >/dev/null 2>&1 || missing+=("$1"); }

has() { command -v "$1"; }
has_header() { printf '#if !__has_include(<%s>)\n#error\n#endif\n' "$1" | clang++-22 -E -xc++ -; }
clang_finds() { [ -e "$(clang-22 "$@")" ]; }
has_llvm() { [ -e "$("$(clang-22 -print-prog-name=llvm-config)" --includedir)/$1" ]; }

survey() {
  missing=()
  case $job in
  build)
    need clang-22 has_header span
    need llvm-22-dev has_llvm llvm/Pass.h
    need libclang-22-dev has_llvm clang/AST/Decl.h
    need lld-22 clang_finds -print-prog-name=ld.lld
    need cmake has cmake
    need ninja-build has ninja
    need libgtest-dev has_header gtest/gtest.h
    need default-jdk-headless has javac
    need maven has mvn
    need python3-pip python3 -c 'import pip'
    # Cargo only downloads C sources. It has had `info` since 1.82.
    need cargo-web cargo info --help
    ;;
  test)
    need libclang-rt-22-dev clang_finds -print-file-name=libclang_rt.fuzzer-x86_64.a
    need libpcre2-dev has_header pcre2.h
    need spin has spin
    need csmith has csmith
    need libcsmith-dev has_header csmith/csmith.h
    need python3-venv python3 -c 'import ensurepip'
    ;;
  lint)
    need clang-tidy-22 has clang-tidy-22
    need clang-format-22 has clang-format-22
    need shellcheck has shellcheck
    need python3-venv python3 -c 'import ensurepip'
    ;;
  bench)
    need valgrind has valgrind
    need time test -x /usr/bin/time
    need python3-venv python3 -c 'import ensurepip'
    ;;
  rivals)
    need libclang-rt-22-dev clang_finds -print-file-name=libclang_rt.asan-x86_64.a
    need wabt has wasm2c
    need wasi-libc clang_finds --target=wasm32-wasi -print-file-name=libc.a
    need libclang-rt-22-dev-wasm32 clang_finds --target=wasm32-wasi -print-libgcc-file-name
    ;;
  *)
    echo "usage: $0 [build|test|lint|bench|rivals]" >&2
    exit 2
    ;;
  esac
}

stop() {
  printf '%s\n\n    %s\n\n' "$1" "$2" >&2
  exit 1
}

[ "$(uname -sm)" = "Linux x86_64" ] || stop "CHERI JNI needs x86-64 Linux. This is:" "$(uname -sm)"
survey
[ ${#missing[@]} -gt 0 ] || exit 0

if ! grep -qsx ID=debian /etc/os-release; then
  [ "$job" = build ] || stop "Install your distribution's counterparts of these Debian packages:" \
    "${missing[*]}"
  stop "Some tools are missing. Get them from conda-forge, then run make again:" \
    "micromamba create -y -n cheri-jni -c conda-forge $conda && micromamba activate cheri-jni"
fi
# Later releases have one recent Cargo, under its own name.
grep -qx VERSION_CODENAME=bookworm /etc/os-release || missing=("${missing[@]/cargo-web/cargo}")
if [ "$(id -u)" != 0 ]; then
  stop "Some tools are missing. Install them, then run make again:" \
    "sudo sh -c 'apt-get update && apt-get install -y ${missing[*]}'"
fi

# Make runs several of these at once, and apt refuses to wait for itself.
exec 9<"$0"
flock 9
step=$(dirname "$0")/step.sh
"$step" "Updating the list of Debian packages" apt-get update -q
DEBIAN_FRONTEND=noninteractive "$step" "Installing ${missing[*]}" \
  apt-get install -y -q --no-install-recommends "${missing[@]}"
survey
[ ${#missing[@]} -eq 0 ] || stop "These are installed, but are not the ones on PATH:" "${missing[*]}"
