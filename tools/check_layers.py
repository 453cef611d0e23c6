#!/usr/bin/env python3
"""Checks that includes point one way: among the product's parts, and among a part's subfolders."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# What each part may include beside itself. Only a part's include/ folder is open to others.
MAY_INCLUDE = {
    "libcheri-jni": [],
    "compiler": ["libcheri-jni"],
    "policy": ["libcheri-jni"],
    "kernel": ["libcheri-jni", "policy"],
    "sysroot": ["libcheri-jni", "kernel"],
    "process": ["libcheri-jni", "policy", "kernel", "sysroot"],
    "jvm": ["libcheri-jni", "policy", "kernel", "sysroot", "process"],
    "command": ["libcheri-jni", "policy", "kernel", "sysroot", "process"],
}
# The subfolders of a part's src/. Each may include only itself and those before it.
SUBFOLDERS = {
    "libcheri-jni": [
        "arch",
        "platform",
        "capability",
        "heap",
        "delegation",
        "sandbox",
        "fault",
        "entry",
    ],
    "jvm": ["host", "types", "sandboxes", "delegation", "jni", "gate", "entry"],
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
        if is_ordered(file) and file.parts[2] not in SUBFOLDERS[part]:
            yield f"{file}: put it in one of the subfolders that {Path(__file__).name} lists"
            continue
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
            for target in targets:
                if target.parts[0] == part and rank(target) > rank(file):
                    yield f"{file}:{number}: {target.parts[2]}/ comes later: do not include it"


def is_ordered(file: Path) -> bool:
    return file.parts[0] in SUBFOLDERS and file.parts[1] == "src"


def rank(file: Path) -> int:
    """A part's public headers come before all its subfolders."""
    order = SUBFOLDERS.get(file.parts[0], [])
    is_private = is_ordered(file) and "include" not in file.parts
    return order.index(file.parts[2]) if is_private and file.parts[2] in order else -1


def is_system_header(line: str, name: str) -> bool:
    """The sysroot has namesakes of the host's headers, such as <jni.h> and <bits/syscall.h>."""
    return "<" in line and not name.startswith("/cheri")


def is_open(part: str, target: Path) -> bool:
    owner = target.parts[0]
    return owner == part or (owner in MAY_INCLUDE[part] and "include" in target.parts)


def main() -> None:
    sys.exit("\n".join(violations(Path(__file__).resolve().parent.parent)) or None)


if __name__ == "__main__":
    main()
