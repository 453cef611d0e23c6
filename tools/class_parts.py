#!/usr/bin/env python3
"""Chooses the sources of a ready-made sandbox class, and the libraries that it replaces.

It fills build/parts/NAME with a link to each part's folder, and writes the choice to `choice.json`
there. That file changes only when the class must be built again.
"""

from __future__ import annotations

import argparse
import configparser
import hashlib
import json
import sys
import zipfile
from dataclasses import asdict, dataclass
from pathlib import Path

import fetch

ROOT = Path(__file__).resolve().parent.parent
CATALOG = ROOT / "sandbox-classes/catalog.ini"
PARTS = ROOT / "build/parts"
GLUE = "glue"
ELF_MACHINE = slice(18, 20)
X86_64 = b"\x3e\x00"


class ChoiceError(Exception):
    """What the user gave cannot be used. The message says why."""


@dataclass(frozen=True)
class Choice:
    """What a class is built from."""

    folders: dict[str, str]
    checksums: list[str]
    # The Maven artifact that those checksums belong to, if that is known.
    artifact: str
    # The user's folder, and a digest that changes with the files of its parts.
    source: str
    digest: str


def read_catalog() -> configparser.ConfigParser:
    catalog = configparser.ConfigParser(interpolation=None)
    catalog.read_string(CATALOG.read_text(encoding="utf-8"))
    return catalog


def pinned(name: str) -> Path:
    return fetch.fetch(fetch.read_lock(fetch.LOCK_FILE)[name], fetch.cache_folder())


def folder_with(file_name: str, top: Path) -> Path | None:
    """The folder nearest to `top` that holds the file."""
    found = sorted((len(path.parts), path.parent) for path in top.rglob(file_name))
    if len(found) > 1 and found[0][0] == found[1][0]:
        raise ChoiceError(f"both {found[0][1]} and {found[1][1]} hold {file_name}; keep one")
    return found[0][1] if found else None


def checksums_of(file: Path, sandbox_class: str) -> list[str]:
    """Those of the x86-64 libraries of that name in a jar, or that of one such library."""
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as jar:
            names = [name for name in jar.namelist() if f"lib{sandbox_class}" in Path(name).name]
            contents = [jar.read(name) for name in names]
    else:
        contents = [file.read_bytes()]
    libraries = [
        each for each in contents if each[:4] == b"\x7fELF" and each[ELF_MACHINE] == X86_64
    ]
    if not libraries:
        raise ChoiceError(f"REPLACES={file} neither is nor holds lib{sandbox_class} for x86-64")
    return sorted({hashlib.sha256(library).hexdigest() for library in libraries})


def digest_of(folders: list[Path]) -> str:
    digest = hashlib.sha256()
    for file in sorted(path for folder in folders for path in folder.rglob("*") if path.is_file()):
        digest.update(f"{file} {file.stat().st_mtime_ns}\n".encode())
    return digest.hexdigest()


def choose(entry: configparser.SectionProxy, source: Path | None, replaces: Path | None) -> Choice:
    """Takes each part from `source` if it is there, and otherwise from the lock file."""
    parts = [line.split() for line in entry.get("parts", "").splitlines()]
    own = {label: source and folder_with(marker, source) for label, _, marker in parts}
    if source and not any(own.values()):
        markers = ", ".join(marker for _, _, marker in parts) or "it has none"
        raise ChoiceError(f"SOURCE={source} holds no third-party part of {entry.name} ({markers})")
    folders = {
        label: str(own[label] or folder_with(marker, pinned(name))) for label, name, marker in parts
    }
    if replaces:
        checksums, artifact = checksums_of(replaces, entry["class"]), ""
    elif own.get(GLUE):
        checksums, artifact = [], ""
    else:
        checksums, artifact = entry.get("checksum", "").split(), entry.get("replaces", "")
    digest = digest_of([folder for folder in own.values() if folder])
    return Choice(folders, checksums, artifact, str(source or ""), digest)


def record(choice: Choice, into: Path) -> None:
    text = json.dumps(asdict(choice), indent=2)
    file = into / "choice.json"
    if file.exists() and file.read_text(encoding="utf-8") == text:
        return
    into.mkdir(parents=True, exist_ok=True)
    for label, folder in choice.folders.items():
        (into / label).unlink(missing_ok=True)
        (into / label).symlink_to(folder)
        if choice.source:
            print(f"Taking {label} from {folder}")
    flags = " ".join(f"--replaces=sha256:{checksum}" for checksum in choice.checksums)
    (into / "flags").write_text(flags, encoding="utf-8")
    file.write_text(text, encoding="utf-8")


def optional_path(text: str) -> Path | None:
    return Path(text).expanduser().resolve() if text else None


def main() -> None:
    catalog = read_catalog()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=catalog.sections())
    parser.add_argument("--source", type=optional_path)
    parser.add_argument("--replaces", type=optional_path)
    options = parser.parse_args()
    try:
        choice = choose(catalog[options.name], options.source, options.replaces)
        record(choice, PARTS / options.name)
    except (ChoiceError, fetch.FetchError, OSError) as error:
        sys.exit(f"Cannot build {options.name}: {error}")


if __name__ == "__main__":
    main()
