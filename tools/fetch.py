#!/usr/bin/env python3
"""Downloads a third-party source named in sources.lock, checks it, and prints its folder.

The cache is $CHERI_JNI_CACHE, or cheri-jni in the user's cache folder. Concurrent calls are safe.
"""

from __future__ import annotations

import argparse
import configparser
import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

LOCK_FILE = Path(__file__).with_name("sources.lock")


class FetchError(Exception):
    """A source could not be had. The message says why."""


@dataclass(frozen=True)
class Source:
    """One entry of the lock file."""

    name: str
    registry: str
    package: str
    version: str
    sha256: str
    folder: str
    only: str = ""


def read_lock(path: Path) -> dict[str, Source]:
    lock = configparser.ConfigParser(interpolation=None)
    lock.read_string(path.read_text(encoding="utf-8"))
    return {name: Source(name, **lock[name]) for name in lock.sections()}


def run(folder: Path, *command: str) -> str:
    try:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    except FileNotFoundError:
        raise FetchError(f"{command[0]} is not installed; run tools/setup.sh") from None
    if done.returncode != 0:
        raise FetchError(f"`{' '.join(command)}` failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def download_wheel(source: Source, scratch: Path) -> Path:
    options = ["--no-deps", "--only-binary=:all:", "--platform=manylinux2010_x86_64"]
    requirement = f"{source.package}=={source.version}"
    run(scratch, sys.executable, "-m", "pip", "download", *options, requirement)
    return next(scratch.glob("*.whl"))


def download_crate(source: Source, scratch: Path) -> Path:
    # Unlike `cargo fetch`, this leaves the crate's dependencies alone.
    run(scratch, "cargo", "info", f"{source.package}@{source.version}")
    home = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    return next(home.glob(f"registry/cache/*/{source.package}-{source.version}.crate"))


def download_sources_jar(source: Source, scratch: Path) -> Path:
    goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy"
    artifact = f"-Dartifact={source.package}:{source.version}:jar:sources"
    run(scratch, "mvn", "-B", "-q", goal, artifact, f"-DoutputDirectory={scratch}")
    return next(scratch.glob("*.jar"))


def download_deb(source: Source, scratch: Path) -> Path:
    run(scratch, "apt-get", "download", f"{source.package}={source.version}")
    return next(scratch.glob("*.deb"))


def download_debian_source(source: Source, scratch: Path) -> Path:
    """Few machines list source packages, so this makes a private list from the machine's mirror."""
    line = "deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)"
    wanted = ["Created-By: Packages", "Label: Debian", "Component: main"]
    mirrors = run(scratch, "apt-get", "indextargets", "--format", line, *wanted)
    if not mirrors:
        raise FetchError("apt knows no Debian mirror; run apt-get update, or pass SOURCE=folder")
    (scratch / "sources.list").write_text(mirrors, encoding="utf-8")
    (scratch / "lists/partial").mkdir(parents=True)
    private = [
        f"-oDir::Etc::SourceList={scratch}/sources.list",
        "-oDir::Etc::SourceParts=-",
        f"-oDir::State::Lists={scratch}/lists",
        f"-oDir::Cache={scratch}",
    ]
    run(scratch, "apt-get", *private, "update")
    package = f"{source.package}={source.version}"
    run(scratch, "apt-get", *private, "source", "--tar-only", "--download-only", package)
    return next(scratch.glob("*.orig.tar.*"))


DOWNLOADERS: dict[str, Callable[[Source, Path], Path]] = {
    "pypi": download_wheel,
    "cargo": download_crate,
    "maven": download_sources_jar,
    "apt": download_deb,
    "apt-source": download_debian_source,
}


def unpack(source: Source, archive: Path, into: Path) -> None:
    """Unpacks the archive, provided that it is the one which the lock file pins."""
    digest = hashlib.sha256(archive.read_bytes()).hexdigest()
    if digest != source.sha256:
        raise FetchError(f"{archive.name} has SHA-256 {digest}, but {source.sha256} is pinned")
    into.mkdir()
    if archive.suffix == ".deb":
        run(into, "dpkg-deb", "--extract", str(archive), ".")
    elif archive.suffix == ".crate" or ".tar" in archive.suffixes:
        run(into, "tar", "--no-same-owner", "-xf", str(archive))
    else:
        wanted = tuple(f"{source.folder}/{part}/" for part in source.only.split()) or ("",)
        with zipfile.ZipFile(archive) as files:
            files.extractall(into, [name for name in files.namelist() if name.startswith(wanted)])


def fetch(source: Source, cache: Path) -> Path:
    """Returns the source's folder. An entry appears in the cache whole or not at all."""
    key = hashlib.sha256(f"{source.sha256} {source.only.split()}".encode()).hexdigest()[:12]
    entry = cache / f"{source.name}-{key}"
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / f"{source.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not entry.exists():
            print(f"Downloading {source.name} ({source.package} {source.version})", file=sys.stderr)
            with tempfile.TemporaryDirectory(dir=cache) as temporary:
                scratch = Path(temporary)
                archive = DOWNLOADERS[source.registry](source, scratch)
                unpack(source, archive, scratch / "unpacked")
                shutil.move(scratch / "unpacked", entry)
    return entry / source.folder


def cache_folder() -> Path:
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("CHERI_JNI_CACHE") or caches / "cheri-jni").resolve()


def main() -> None:
    sources = read_lock(LOCK_FILE)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=sources)
    name = parser.parse_args().name
    try:
        print(fetch(sources[name], cache_folder()))
    except (FetchError, OSError) as error:
        sys.exit(f"fetch.py: cannot get {name}: {error}")


if __name__ == "__main__":
    main()
