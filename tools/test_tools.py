"""Tests of the build's own tools."""

from __future__ import annotations

import hashlib
import tempfile
import unittest
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from unittest import mock

import check_layers
import fetch
import old_glibc


class InTemporaryFolder(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.root = Path(folder.name)


class FetchTest(InTemporaryFolder):
    def setUp(self) -> None:
        super().setUp()
        archive = self.root / "demo.whl"
        with zipfile.ZipFile(archive, "w") as files:
            files.writestr("top/wanted/a.c", "int a;")
            files.writestr("top/wanted-not/b.c", "int b;")
        digest = hashlib.sha256(archive.read_bytes()).hexdigest()
        self.source = fetch.Source("demo", "pypi", "demo", "1", digest, "top", "wanted")
        self.cache = self.root / "cache"
        self.download = mock.Mock(return_value=archive)
        self.addCleanup(mock.patch.stopall)
        downloaders = mock.patch.object(fetch, "DOWNLOADERS", {"pypi": self.download})
        downloaders.start()

    def test_unpacks_only_the_named_parts(self) -> None:
        folder = fetch.fetch(self.source, self.cache)
        self.assertEqual([path.read_text() for path in folder.rglob("*.c")], ["int a;"])

    def test_concurrent_calls_download_once(self) -> None:
        with ThreadPoolExecutor(8) as pool:
            folders = set(pool.map(fetch.fetch, [self.source] * 8, [self.cache] * 8))
        self.assertEqual((len(folders), self.download.call_count), (1, 1))

    def test_a_wrong_checksum_is_refused_and_leaves_nothing(self) -> None:
        with self.assertRaisesRegex(fetch.FetchError, "but 00 is pinned"):
            fetch.fetch(replace(self.source, sha256="00"), self.cache)
        self.assertEqual([path.name for path in self.cache.iterdir()], ["demo.lock"])


class LayersTest(InTemporaryFolder):
    def complaints(self, file: str, header: str, include: str) -> list[str]:
        for name, text in {file: f"#include {include}\n", header: ""}.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text)
        return list(check_layers.violations(self.root))

    def test_allows_a_lower_parts_public_header(self) -> None:
        found = self.complaints("jvm/a.cpp", "kernel/include/cheri/b.h", "<cheri/b.h>")
        self.assertEqual(found, [])

    def test_refuses_a_higher_parts_header(self) -> None:
        found = self.complaints("kernel/a.cpp", "jvm/include/cheri/b.h", "<cheri/b.h>")
        self.assertEqual(found, ["kernel/a.cpp:1: kernel may not include jvm/include/cheri/b.h"])

    def test_refuses_a_lower_parts_private_header(self) -> None:
        found = self.complaints("jvm/a.cpp", "kernel/b.h", '"../kernel/b.h"')
        self.assertEqual(found, ["jvm/a.cpp:1: jvm may not include kernel/b.h"])


class OldGlibcTest(unittest.TestCase):
    LIBC = """
        1: 0 8 FUNC   GLOBAL DEFAULT 16 dlopen@@GLIBC_2.34
        2: 0 8 FUNC   GLOBAL DEFAULT 16 dlopen@GLIBC_2.2.5
        3: 0 8 IFUNC  GLOBAL DEFAULT 16 memcpy@@GLIBC_2.14
        4: 0 8 FUNC   GLOBAL DEFAULT 16 memcpy@GLIBC_2.2.5
        5: 0 8 FUNC   WEAK   DEFAULT 16 gettid@@GLIBC_2.30
    """

    def test_a_stub_has_what_the_old_library_had(self) -> None:
        for wanted, symbols in (
            ("libc.so.6", {"memcpy": ("FUNC", "2.14")}),
            ("libdl.so.2", {"dlopen": ("FUNC", "2.2.5")}),
        ):
            found = old_glibc.old_symbols(self.LIBC, "libc.so.6", wanted, (2, 17))
            self.assertEqual(found, symbols)

    def test_newer_versions_are_reported(self) -> None:
        needs = "Name: GLIBC_2.4 Name: GLIBC_2.17 Name: GLIBC_2.18 Name: GLIBC_ABI_DT_RELR"
        self.assertEqual(old_glibc.too_new(needs, (2, 17)), ["GLIBC_2.18", "GLIBC_ABI_DT_RELR"])
