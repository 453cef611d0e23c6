"""Each case in the C programs beside this file has its outcome, optimised or not."""

from toolchain import ToolchainTest


class CasesTest(ToolchainTest):
    def test_bugs_fault_unoptimised(self):
        self.check_cases("faults.c", "-O0")

    def test_bugs_fault_optimised(self):
        self.check_cases("faults.c", "-O2")

    def test_correct_code_runs_unoptimised(self):
        self.check_cases("language/*.c", "-O0")

    def test_correct_code_runs_optimised(self):
        self.check_cases("language/*.c", "-O2")

    def test_correct_cxx_runs(self):
        self.check_cases("language.cpp", "-O2", "-std=c++20")

    def test_spectre_hardening_changes_no_outcome(self):
        self.check_cases("faults.c", "-O2", "-fspectre")
        self.check_cases("language/*.c", "-O2", "-fspectre")

    def test_fencing_changes_no_outcome(self):
        self.check_cases("faults.c", "-O2", "-fspectre=fence")
