"""Each case in the C programs beside this file has its outcome, optimised or not."""

from toolchain import FAULT_STATUS, HERE, ToolchainTest


class CasesTest(ToolchainTest):
    def check_cases(self, source, *flags):
        self.cc(*flags, "-w", HERE / source, "-o", "cases")
        listed = self.succeed("./cases").splitlines()
        self.assertEqual(len(listed), (HERE / source).read_text().count("\nCASE("))
        for name, outcome in map(str.split, listed):
            with self.subTest(name):
                result = self.run_command("./cases", name)
                if outcome == "OK":
                    self.assertEqual(result.returncode, 0, result.stderr)
                else:
                    self.assertEqual(result.returncode, FAULT_STATUS, result.stderr)
                    self.assertIn(f" {outcome} fault", result.stderr)

    def test_bugs_fault_unoptimised(self):
        self.check_cases("faults.c", "-O0")

    def test_bugs_fault_optimised(self):
        self.check_cases("faults.c", "-O2")

    def test_correct_code_runs_unoptimised(self):
        self.check_cases("language.c", "-O0")

    def test_correct_code_runs_optimised(self):
        self.check_cases("language.c", "-O2")

    def test_correct_cxx_runs(self):
        self.check_cases("language.cpp", "-O2", "-std=c++20")
