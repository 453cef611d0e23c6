"""Tests of the build's own tools."""

from __future__ import annotations

import hashlib
import os
import subprocess
import tempfile
import unittest
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from unittest import mock

import check_layers
import check_links
import class_parts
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


class ClassPartsTest(InTemporaryFolder):
    X86_64 = b"\x7fELF".ljust(18, b"\0") + class_parts.X86_64

    def setUp(self) -> None:
        super().setUp()
        self.entry = class_parts.read_catalog()["sqlite-jdbc"]
        self.write("pinned/core/NativeDB.c", "pinned/sqlite3.c")
        self.addCleanup(mock.patch.stopall)
        mock.patch.object(class_parts, "pinned", return_value=self.root / "pinned").start()

    def write(self, *names: str) -> None:
        for name in names:
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).touch()

    def choose(self, replaces: Path | None = None) -> class_parts.Choice:
        return class_parts.choose(self.entry, self.root / "own", replaces)

    def test_a_newer_library_keeps_the_pinned_glue_and_its_checksum(self) -> None:
        self.write("own/a/sqlite3.c", "own/a/old/sqlite3.c")
        choice = self.choose()
        folders = {"glue": f"{self.root}/pinned/core", "sqlite": f"{self.root}/own/a"}
        self.assertEqual((choice.folders, choice.checksums), (folders, [self.entry["checksum"]]))

    def test_other_glue_replaces_only_what_the_user_names(self) -> None:
        self.write("own/NativeDB.c")
        self.assertEqual((self.choose().checksums, self.choose().artifact), ([], ""))
        jar = self.root / "new.jar"
        with zipfile.ZipFile(jar, "w") as files:
            files.writestr("x86_64/libsqlitejdbc.so", self.X86_64)
            files.writestr("arm/libsqlitejdbc.so", b"\x7fELF".ljust(20, b"\0"))
            files.writestr("x86_64/libother.so", self.X86_64 + b"other")
        self.assertEqual(self.choose(jar).checksums, [hashlib.sha256(self.X86_64).hexdigest()])

    def test_an_edit_changes_the_choice(self) -> None:
        self.write("own/sqlite3.c")
        before = self.choose()
        self.assertEqual(self.choose(), before)
        os.utime(self.root / "own/sqlite3.c", (1, 1))
        self.assertNotEqual(self.choose(), before)

    def test_a_useless_or_ambiguous_folder_or_jar_is_refused(self) -> None:
        with self.assertRaisesRegex(class_parts.ChoiceError, "NativeDB.c, sqlite3.c"):
            self.choose()
        self.write("own/a/sqlite3.c")
        with self.assertRaisesRegex(class_parts.ChoiceError, "neither is nor holds"):
            self.choose(self.root / "own/a/sqlite3.c")
        self.write("own/b/sqlite3.c")
        with self.assertRaisesRegex(class_parts.ChoiceError, "keep one"):
            self.choose()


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

    def test_allows_an_earlier_subfolder(self) -> None:
        found = self.complaints("jvm/src/jni/a.cpp", "jvm/src/host/b.h", '"host/b.h"')
        self.assertEqual(found, [])

    def test_refuses_a_later_subfolder(self) -> None:
        found = self.complaints("jvm/src/host/a.cpp", "jvm/src/jni/b.h", '"jni/b.h"')
        self.assertEqual(found, ["jvm/src/host/a.cpp:1: jni/ comes later: do not include it"])

    def test_refuses_a_file_outside_the_subfolders(self) -> None:
        found = self.complaints("jvm/src/a.cpp", "jvm/src/host/b.h", '"host/b.h"')
        self.assertRegex(found[0], "^jvm/src/a.cpp: put it in one of the subfolders")


class LinksTest(InTemporaryFolder):
    def complaints(self, text: str) -> list[str]:
        target = "# The `-g` flag, again\n## Twice\n## Twice\n```sh\n# comment\n```\n"
        (self.root / "docs").mkdir()
        (self.root / "docs/b.md").write_text(target)
        (self.root / "docs/a.md").write_text(text)
        return list(check_links.broken_links(self.root, ["docs/a.md", "docs/b.md"]))

    def test_allows_files_folders_headings_and_urls(self) -> None:
        text = "# Top\n[a](b.md#the--g-flag-again) [b](b.md#twice-1) [c](../docs) [d](#top)"
        self.assertEqual(self.complaints(text + " [e](https://example.org/x#y)"), [])

    def test_reports_a_missing_file_when_the_text_wraps(self) -> None:
        found = self.complaints("![two\nlines](c.png)")
        self.assertEqual(found, ["docs/a.md:2: c.png does not exist"])

    def test_reports_a_missing_heading(self) -> None:
        found = self.complaints("[a](b.md#comment)")
        self.assertEqual(found, ["docs/a.md:1: b.md#comment names no heading"])

    def test_reports_a_file_that_is_not_in_the_project(self) -> None:
        (self.root / "build").mkdir()
        found = self.complaints("[a](../build)")
        self.assertEqual(found, ["docs/a.md:1: ../build does not exist"])

    def test_ignores_code_and_keeps_line_numbers(self) -> None:
        found = self.complaints("```c\ntable[0](x);\n```\n`table[1](y)` [`z`](z)")
        self.assertEqual(found, ["docs/a.md:4: z does not exist"])


class StepTest(unittest.TestCase):
    NOISY = r"echo '[1/2] compiling'; printf '\033[1mwarning\033[0m\n' >&2"

    def step(self, script: str, verbose: str = "") -> tuple[int, str, str]:
        done = subprocess.run(
            [Path(__file__).with_name("step.sh"), "Title", "sh", "-c", script],
            env={**os.environ, "V": verbose},
            capture_output=True,
            text=True,
            check=False,
        )
        return done.returncode, done.stdout, done.stderr

    def test_success_shows_only_the_title(self) -> None:
        self.assertEqual(self.step(r"printf '\033[0m' >&2; echo noise"), (0, "Title\n", ""))

    def test_failure_shows_the_log_without_colours_and_keeps_the_status(self) -> None:
        status, _, log = self.step(self.NOISY + "; exit 3")
        self.assertEqual(status, 3)
        self.assertEqual(log, "warning\nFailed: Title. `make V=1` shows every command.\n")

    def test_verbose_shows_everything(self) -> None:
        expected = (0, "Title\n[1/2] compiling\n", "\033[1mwarning\033[0m\n")
        self.assertEqual(self.step(self.NOISY, verbose="1"), expected)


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
