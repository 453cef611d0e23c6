#!/usr/bin/env python3
"""Packs a ready-made sandbox class into build/sandboxed/cheri-jni-NAME.jar."""

from __future__ import annotations

import argparse
import configparser
import json
import zipfile
from pathlib import Path

from class_parts import PARTS, ROOT, Choice, pinned, read_catalog

SANDBOXED = ROOT / "build/sandboxed"
NOTICES = ROOT / "build/stage/share/doc/cheri-jni/licenses"
# The same inputs give the same jar.
TIMESTAMP = (2026, 1, 1, 0, 0, 0)

POM = """\
<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>cherijni</groupId>
  <artifactId>cheri-jni-{name}</artifactId>
  <version>{version}</version>
  <name>CHERI JNI: {name}</name>
  <description>The native half of {name}, as a sandbox class for x86-64 Linux.</description>
  <licenses>
    <license>
      <name>Apache-2.0</name>
      <url>https://www.apache.org/licenses/LICENSE-2.0</url>
      <comments>The jar's META-INF/licenses has the licences of the code that it links.</comments>
    </license>
  </licenses>
  <dependencies>
{dependencies}  </dependencies>
</project>
"""


def dependency(coordinates: str) -> str:
    tags = ("groupId", "artifactId", "version", "classifier")
    pairs = zip(tags, coordinates.split(":"), strict=False)
    body = "".join(f"      <{tag}>{value}</{tag}>\n" for tag, value in pairs)
    return f"    <dependency>\n{body}    </dependency>\n"


def maven_files(name: str, version: str, choice: Choice) -> dict[str, bytes]:
    """The pom depends on the one version of the library that the class will replace."""
    needs = [f"cherijni:cheri-jni:{version}", *filter(None, [choice.artifact])]
    pom = POM.format(name=name, version=version, dependencies="".join(map(dependency, needs)))
    properties = f"groupId=cherijni\nartifactId=cheri-jni-{name}\nversion={version}\n"
    folder = f"META-INF/maven/cherijni/cheri-jni-{name}"
    return {f"{folder}/pom.xml": pom.encode(), f"{folder}/pom.properties": properties.encode()}


def licences(entry: configparser.SectionProxy, choice: Choice) -> dict[str, Path]:
    files = {"Apache-2.0.txt": ROOT / "LICENSE"}
    for item in ["musl.txt", *entry.get("licences", "").split()]:
        source, _, path = item.partition("/")
        if path:
            files[f"{source}-{Path(path).name}"] = pinned(source) / path
        else:
            files[item] = NOTICES / item
    for pattern in ("LICENSE*", "COPYING*", "NOTICE*") if choice.source else ():
        own = filter(Path.is_file, Path(choice.source).glob(pattern))
        files |= {f"source-{file.name}": file for file in own}
    return files


def off_heap_index(sandbox_class: str, policy: Path) -> dict[str, bytes]:
    """The agent must know of that key early, as Java may allocate before it loads the library."""
    has_key = f"\n{sandbox_class}.off-heap " in "\n" + policy.read_text(encoding="utf-8")
    return {"META-INF/cherijni/off-heap": f"{sandbox_class}\n".encode()} if has_key else {}


def contents(entry: configparser.SectionProxy, version: str) -> dict[str, bytes]:
    name, sandbox_class = entry.name, entry["class"]
    choice = Choice(**json.loads((PARTS / name / "choice.json").read_text(encoding="utf-8")))
    folder = ROOT / "sandbox-classes" / name
    policy = folder / f"{sandbox_class}.policy"
    files = {path.name: path for path in (SANDBOXED / f"lib{sandbox_class}.so", policy)}
    for title, path in licences(entry, choice).items():
        files[f"META-INF/licenses/{sandbox_class}/{title}"] = path
    # A class with a Java API of its own brings that too.
    classes = folder / "target/classes"
    files |= {str(path.relative_to(classes)): path for path in sorted(classes.rglob("*.class"))}

    module = "cherijni.sandboxed." + name.replace("-", ".")
    manifest = f"Manifest-Version: 1.0\r\nAutomatic-Module-Name: {module}\r\n\r\n"
    replaced = [*filter(None, [choice.artifact]), *(f"sha256:{each}" for each in choice.checksums)]
    return {
        "META-INF/MANIFEST.MF": manifest.encode(),
        f"META-INF/cherijni/{sandbox_class}.replaces": "".join(f"{x}\n" for x in replaced).encode(),
        **off_heap_index(sandbox_class, policy),
        **maven_files(name, version, choice),
        **{title: path.read_bytes() for title, path in files.items()},
    }


def main() -> None:
    catalog = read_catalog()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=catalog.sections())
    parser.add_argument("version")
    options = parser.parse_args()
    files = contents(catalog[options.name], options.version)
    with zipfile.ZipFile(SANDBOXED / f"cheri-jni-{options.name}.jar", "w") as jar:
        for title, data in files.items():
            member = zipfile.ZipInfo(title, TIMESTAMP)
            member.external_attr = 0o644 << 16
            jar.writestr(member, data, zipfile.ZIP_DEFLATED)


if __name__ == "__main__":
    main()
