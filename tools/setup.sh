#!/usr/bin/env bash
# setup.sh [build|lint|bench]: makes sure that the tools for that job are there. As root on Debian
# it installs the missing ones. Anyone else is told the one command to run.
set -euo pipefail

job=${1:-build}
debian=()
conda=()

# need DEBIAN-PACKAGES CONDA-PACKAGES PROBE...
need() {
  local packages
  "${@:3}" >/dev/null 2>&1 && return
  read -ra packages <<<"$1"
  debian+=("${packages[@]}")
  read -ra packages <<<"$2"
  conda+=("${packages[@]}")
}

has() { command -v "$1"; }
has_llvm() { [ -e "$(llvm-config-22 --includedir)/llvm/Pass.h" ]; }
has_header() { printf '#if !__has_include(<%s>)\n#error\n#endif\n' "$1" | clang++-22 -E -xc++ -; }
has_library() { [ -e "$(clang-22 "$@")" ]; }

survey() {
  debian=()
  conda=()
  case $job in
  build)
    need "clang-22 g++" "clang=22 clangxx=22" has_header span
    need llvm-22-dev llvmdev=22 has_llvm
    need lld-22 lld=22 has ld.lld-22
    need cmake cmake has cmake
    need ninja-build ninja has ninja
    need libgtest-dev gtest has_header gtest/gtest.h
    need default-jdk-headless openjdk=17 has javac
    need maven maven has mvn
    need "python3-pip python3-venv" "python pip" python3 -c 'import ensurepip, pip'
    # Cargo only downloads C sources. It has had `info` since 1.82.
    need cargo-web rust cargo info --help
    ;;
  lint)
    need clang-tidy-22 clang-tools=22 has clang-tidy-22
    need clang-format-22 clang-format=22 has clang-format-22
    need shellcheck shellcheck has shellcheck
    ;;
  bench)
    need libclang-rt-22-dev compiler-rt=22 has_library -print-file-name=libclang_rt.asan-x86_64.a
    need wabt wabt has wasm2c
    need time time test -x /usr/bin/time
    need wasi-libc "" has_library --target=wasm32-wasi -print-file-name=libc.a
    need libclang-rt-22-dev-wasm32 "" has_library --target=wasm32-wasi -print-libgcc-file-name
    ;;
  *)
    echo "usage: $0 [build|lint|bench]" >&2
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
[ ${#debian[@]} -gt 0 ] || exit 0

if ! grep -qsx ID=debian /etc/os-release; then
  stop "Some tools are missing. Get them from conda-forge, then run make again:" \
    "micromamba create -y -n cheri-jni -c conda-forge ${conda[*]} && micromamba activate cheri-jni"
fi
# Later releases have one recent Cargo, under its own name.
grep -qx VERSION_CODENAME=bookworm /etc/os-release || debian=("${debian[@]/cargo-web/cargo}")
if [ "$(id -u)" != 0 ]; then
  stop "Some tools are missing. Install them, then run make again:" \
    "sudo sh -c 'apt-get update && apt-get install -y ${debian[*]}'"
fi

echo "Installing ${debian[*]}"
# make may run two jobs' set-up at once.
exec 9<"$0"
flock 9
apt-get update -q
DEBIAN_FRONTEND=noninteractive apt-get install -y -q --no-install-recommends "${debian[@]}"
survey
[ ${#debian[@]} -eq 0 ] || stop "These are installed, but are not the ones on PATH:" "${debian[*]}"
