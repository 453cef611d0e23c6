#!/usr/bin/env python3
"""Checks that each part of the product includes only its own headers and those of parts below."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# What each part may include beside itself. Only a part's include/ folder is open to others.
MAY_INCLUDE = {
    "libcheri-jni": [],
    "compiler": ["libcheri-jni"],
    "kernel": ["libcheri-jni"],
    "sysroot": ["libcheri-jni", "kernel"],
    "jvm": ["libcheri-jni", "kernel", "sysroot"],
    "command": ["libcheri-jni", "kernel", "sysroot"],
}
INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^>"]+)[>"]')
SOURCE_SUFFIXES = {".c", ".cpp", ".h", ".inc", ".def", ".S"}


def violations(root: Path) -> Iterator[str]:
    files = [
        path.relative_to(root)
        for part in MAY_INCLUDE
        for path in sorted((root / part).rglob("*"))
        if path.suffix in SOURCE_SUFFIXES
    ]
    for file in files:
        part = file.parts[0]
        for number, line in enumerate((root / file).read_text("utf-8").splitlines(), 1):
            include = INCLUDE.match(line)
            if not include:
                continue
            name = "/" + include[1].replace("../", "")
            targets = [other for other in files if f"/{other}".endswith(name)]
            if is_system_header(line, name):
                continue
            if targets and not any(is_open(part, target) for target in targets):
                yield f"{file}:{number}: {part} may not include {targets[0]}"


def is_system_header(line: str, name: str) -> bool:
    """The sysroot has namesakes of the host's headers, such as <jni.h> and <bits/syscall.h>."""
    return "<" in line and not name.startswith("/cheri")


def is_open(part: str, target: Path) -> bool:
    owner, folder = target.parts[:2]
    return owner == part or (owner in MAY_INCLUDE[part] and folder == "include")


def main() -> None:
    sys.exit("\n".join(violations(Path(__file__).resolve().parent.parent)) or None)


if __name__ == "__main__":
    main()
