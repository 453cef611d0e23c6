#!/usr/bin/env python3
"""Makes stubs of glibc's libraries as an old release had them, and checks what a file needs."""

from __future__ import annotations

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

Version = tuple[int, ...]
# A defined symbol's type, name and version, as readelf lists them.
SYMBOL = re.compile(r"(FUNC|OBJECT)\s+\w+\s+DEFAULT\s+\d+\s+(\w+)@@?GLIBC_([\d.]+)")
# Functions that moved into libc got a new version there. An old loader insists on their old home.
HOMES = {
    "libdl.so.2": r"dl[a-z]",
    "libpthread.so.0": r"_*pthread_|sem_",
    "librt.so.1": r"timer_|aio_|lio_|mq_|shm_",
}
LIBC = "libc.so.6"


def parse(text: str) -> Version:
    return tuple(map(int, text.split(".")))


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def old_symbols(
    listing: str, listed: str, wanted: str, oldest: Version
) -> dict[str, tuple[str, str]]:
    """The type and latest version of the symbols of `listed` that were once in `wanted`."""
    rows = sorted(SYMBOL.findall(listing), key=lambda row: parse(row[2]))
    homes = {
        name: home
        for _, name, version in rows
        for home, pattern in HOMES.items()
        if listed == LIBC and parse(version) > oldest and re.match(pattern, name)
    }
    return {
        name: (kind, version)
        for kind, name, version in rows
        if parse(version) <= oldest and homes.get(name, listed) == wanted
    }


def too_new(listing: str, oldest: Version) -> list[str]:
    """The needed versions that the old release lacks, such as GLIBC_2.34 or GLIBC_ABI_DT_RELR."""
    return [
        f"GLIBC_{version}"
        for version in re.findall(r"Name: GLIBC_(\S+)", listing)
        if not version[0].isdigit() or parse(version) > oldest
    ]


def write_stub(compiler: str, name: str, symbols: dict[str, tuple[str, str]], stub: Path) -> None:
    code = ""
    versions: dict[str, str] = {}
    for symbol, (kind, version) in symbols.items():
        section, label = (".data", "object") if kind == "OBJECT" else (".text", "function")
        code += f"{section}\n.globl {symbol}\n.type {symbol}, @{label}\n{symbol}: .byte 0\n"
        versions[version] = versions.get(version, "") + f"{symbol}; "
    stub.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        source, script = Path(folder, "stub.s"), Path(folder, "stub.map")
        source.write_text(code)
        nodes = [f"GLIBC_{version} {{ {names}}};\n" for version, names in versions.items()]
        script.write_text("".join(nodes) or "{ local: *; };")
        flags = ["-fuse-ld=lld", "-shared", "-nostdlib", f"-Wl,-soname,{name}"]
        output_of(compiler, *flags, f"-Wl,--version-script,{script}", source, "-o", stub)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--readelf", default="readelf")
    parser.add_argument("--oldest", required=True)
    commands = parser.add_subparsers(dest="command", required=True)
    stub = commands.add_parser("stub")
    stub.add_argument("compiler")
    stub.add_argument("library")
    stub.add_argument("output", type=Path)
    commands.add_parser("check").add_argument("file")
    options = parser.parse_args()
    oldest = parse(options.oldest)

    if options.command == "stub":
        symbols: dict[str, tuple[str, str]] = {}
        for listed in (LIBC, options.library):
            real = output_of(options.compiler, f"-print-file-name={listed}").strip()
            listing = output_of(options.readelf, "-W", "--dyn-syms", real)
            symbols |= old_symbols(listing, listed, options.library, oldest)
        write_stub(options.compiler, options.library, symbols, options.output)
    elif newer := too_new(output_of(options.readelf, "-W", "-V", options.file), oldest):
        sys.exit(
            f"{options.file} needs {', '.join(newer)}, but must run on glibc {options.oldest}; "
            "define the newer functions in jvm/glibc/newer_functions.c"
        )


if __name__ == "__main__":
    main()
