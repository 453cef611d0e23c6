#!/usr/bin/env python3
"""Checks that each relative link in the Markdown files leads to a file, and to its heading."""

from __future__ import annotations

import posixpath
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

LISTING = re.compile(r"^ *```.*?^ *```", re.MULTILINE | re.DOTALL)
CODE_SPAN = re.compile(r"`[^`\n]*`")
HEADING = re.compile(r"^#+ +(.*)", re.MULTILINE)
LINK_TARGET = re.compile(r"\]\(([^)\s]+)[^)]*\)")


def prose(page: Path) -> str:
    """The page with its listings blanked, so that line numbers stay true."""
    return LISTING.sub(lambda listing: "\n" * listing[0].count("\n"), page.read_text("utf-8"))


def anchors(page: Path) -> set[str]:
    """The anchors of the page's headings, as GitHub makes them: a repeat gains -1, -2 and so on."""
    names = Counter(
        re.sub(r"[^\w -]", "", LINK_TARGET.sub("", heading)).strip().lower().replace(" ", "-")
        for heading in HEADING.findall(prose(page))
    )
    return {f"{name}-{n}" if n else name for name, count in names.items() for n in range(count)}


def broken_links(root: Path, files: list[str]) -> Iterator[str]:
    """Only `files` and their folders count as present: a reader may not have built anything."""
    present = {*files, *(str(folder) for file in files for folder in Path(file).parents)}
    for page in (file for file in files if file.endswith(".md")):
        for number, line in enumerate(prose(root / page).splitlines(), 1):
            for link in LINK_TARGET.findall(CODE_SPAN.sub("", line)):
                url = urlsplit(link)
                if url.scheme or url.netloc:
                    continue
                path = posixpath.join(posixpath.dirname(page), unquote(url.path))
                target = posixpath.normpath(path) if url.path else page
                has_anchor = url.fragment and target.endswith(".md")
                if target not in present:
                    yield f"{page}:{number}: {link} does not exist"
                elif has_anchor and url.fragment not in anchors(root / target):
                    yield f"{page}:{number}: {link} names no heading"


def main() -> None:
    root = Path(__file__).resolve().parent.parent
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    listed = subprocess.check_output(command, cwd=root, text=True).split("\0")
    files = [file for file in listed if (root / file).is_file()]
    sys.exit("\n".join(broken_links(root, files)) or None)


if __name__ == "__main__":
    main()
