#!/usr/bin/env python3
"""Checks that Csmith's random programs print the same in a sandbox as in a plain build."""

import argparse
import itertools
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

STAGE = Path(os.environ.get("STAGE", Path(__file__).parents[2] / "build/stage")).resolve()
# Seeds take these in turn. The last has the short, array-walking loops that get versioned.
SHAPES = (
    "--max-funcs 4",
    "--max-funcs 3 --max-pointer-depth 4 --no-volatiles",
    "--max-funcs 6 --inline-function --no-packed-struct",
    "--max-funcs 3 --no-volatiles --no-jumps --max-array-dim 2 --max-array-len-per-dim 40",
)
# Processor seconds, which do not depend on the machine's load. Some programs never end.
PLAIN_LIMIT = 1
SANDBOXED_LIMIT = 120


def csmith_headers() -> Path:
    prefix = Path(shutil.which("csmith") or sys.exit("csmith is missing: run `make setup-test`"))
    return next(prefix.resolve().parents[1].glob("include/csmith*/csmith.h")).parent


def run(folder: Path, *command: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, cwd=folder, capture_output=True, text=True, errors="replace", check=False
    )


def build(folder: Path, compiler: str | Path, options: str) -> subprocess.CompletedProcess[str]:
    common = ["-w", "-Wno-incompatible-pointer-types", f"-I{csmith_headers()}"]
    return run(folder, compiler, *common, *shlex.split(options), "-o", "program", "program.c")


def execute(folder: Path, limit: int) -> subprocess.CompletedProcess[str]:
    # The argument asks for a checksum after each variable, which shows where two builds part.
    return run(folder, "prlimit", f"--cpu={limit}", "--core=0", "./program", "1")


def difference(folder: Path, options: str, expected: str) -> str | None:
    built = build(folder, STAGE / "bin/cheri-cc", options)
    if built.returncode != 0:
        return f"cheri-cc ended with {built.returncode}:\n{built.stderr}"
    result = execute(folder, SANDBOXED_LIMIT)
    if result.returncode != 0:
        return f"the program ended with {result.returncode}:\n{result.stderr}"
    for wanted, got in itertools.zip_longest(expected.splitlines(), result.stdout.splitlines()):
        if wanted != got:
            return f"expected {wanted!r}, but the program printed {got!r}"
    return None


def try_seed(seed: int, builds: list[str], keep: Path) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        shape = SHAPES[seed % len(SHAPES)].split()
        run(folder, "csmith", "--seed", str(seed), *shape, "-o", "program.c").check_returncode()
        build(folder, "clang-22", "-O0").check_returncode()
        plain = execute(folder, PLAIN_LIMIT)
        if plain.returncode != 0:
            return "skipped"
        outcome = "agreed"
        for options in builds:
            if complaint := difference(folder, options, plain.stdout):
                keep.mkdir(parents=True, exist_ok=True)
                kept = shutil.copy(folder / "program.c", keep / f"seed-{seed}.c")
                print(f"{kept} with {options}: {complaint}", flush=True)
                outcome = "failed"
        return outcome


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="the first seed")
    length = parser.add_mutually_exclusive_group(required=True)
    length.add_argument("--programs", type=int)
    length.add_argument("--seconds", type=int)
    parser.add_argument(
        "--build",
        action="append",
        metavar="OPTIONS",
        help="cheri-cc's options for one build, as in --build='-O2 -g'; -O0 and -O2 by default",
    )
    parser.add_argument("--keep", type=Path, default=Path("build/csmith"), help="for failures")
    arguments = parser.parse_args()

    start = time.monotonic()
    tally: Counter[str] = Counter()
    while tally.total() < (arguments.programs or 0) or (
        time.monotonic() - start < (arguments.seconds or 0)
    ):
        seed = arguments.seed + tally.total()
        tally[try_seed(seed, arguments.build or ["-O0", "-O2"], arguments.keep)] += 1
    print(
        f"{tally.total()} programs from seed {arguments.seed} in {time.monotonic() - start:.0f} s: "
        f"{tally['agreed']} agreed, {tally['failed']} failed, "
        f"{tally['skipped']} skipped as the plain build did not finish"
    )
    return 1 if tally["failed"] or not tally["agreed"] else 0


if __name__ == "__main__":
    sys.exit(main())
