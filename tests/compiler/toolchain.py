"""Runs the staged compiler in a scratch folder."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).parent
BIN = Path(os.environ.get("STAGE", HERE.parent.parent / "build/stage")) / "bin"
FAULT_STATUS = 162


class ToolchainTest(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return name

    def run_command(self, *command):
        return subprocess.run(
            command, cwd=self.folder, capture_output=True, text=True, timeout=300, check=False
        )

    def succeed(self, *command):
        result = self.run_command(*command)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stdout

    def cc(self, *arguments):
        return self.succeed(BIN / "cheri-cc", *arguments)

    def refusal(self, *arguments):
        result = self.run_command(BIN / "cheri-cc", *arguments)
        self.assertEqual(result.returncode, 1, result.stderr)
        return result.stderr

    def check_cases(self, pattern, *flags):
        sources = sorted(HERE.glob(pattern))
        self.cc(*flags, "-w", *sources, "-o", "cases")
        listed = self.succeed("./cases").splitlines()
        self.assertEqual(len(listed), sum(file.read_text().count("\nCASE(") for file in sources))
        for name, outcome in map(str.split, listed):
            with self.subTest(name):
                result = self.run_command("./cases", name)
                if outcome == "OK":
                    self.assertEqual(result.returncode, 0, result.stderr)
                else:
                    self.assertEqual(result.returncode, FAULT_STATUS, result.stderr)
                    self.assertIn(f" {outcome} fault", result.stderr)
