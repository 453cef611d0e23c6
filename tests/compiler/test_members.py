"""-fsubobject-bounds."""

from toolchain import FAULT_STATUS, ToolchainTest

FLAG = "-fsubobject-bounds"
RECORD = """#include <stddef.h>
#include <string.h>
struct Record { long value; char name[8]; long after; };
"""
INDEXING = (
    RECORD
    + """int main(int count, char **words) {
  static struct Record record;
  memcpy(record.name, words[0], count);
  return record.name[count + 7];
}"""
)


class MembersTest(ToolchainTest):
    def test_c_unoptimised(self):
        self.check_cases("members.c", "-O0", FLAG)

    def test_c_optimised(self):
        self.check_cases("members.c", "-O2", FLAG)

    def test_cxx_unoptimised(self):
        self.check_cases("members.cpp", "-O0", "-std=c++20", FLAG)

    def test_cxx_optimised(self):
        self.check_cases("members.cpp", "-O2", "-std=c++20", FLAG)

    def test_correct_code_still_runs(self):
        self.check_cases("language/*.c", "-O2", FLAG)
        self.check_cases("language.cpp", "-O2", "-std=c++20", FLAG)

    def test_a_report_names_the_member_and_the_line(self):
        self.cc("-O2", FLAG, self.write("bug.c", INDEXING))
        self.assertRegex(
            self.run_command("./a.out").stderr,
            r"load of 1 byte at offset 8 is outside the 8-byte member 'Record.name'\n.*bug.c:7\n",
        )

    def test_the_last_flag_wins(self):
        self.cc("-O2", FLAG, "-fno-subobject-bounds", self.write("bug.c", INDEXING))
        self.succeed("./a.out")

    def test_indexing_narrows_nothing_even_through_an_inlined_function(self):
        # Narrowing the member of a block keeps realloc from growing it in place.
        source = (
            RECORD
            + """#include <stdlib.h>
            ATTRIBUTES static void put(char *array, int index) { array[index] = 1; }
            int main(int count, char **words) {
              struct Record *volatile record = malloc(sizeof *record);
              put(record->name, count);
              return realloc(record, sizeof *record + 1) != record;
            }"""
        )
        for attributes, moves in (("", 0), ("__attribute__((noinline))", 1)):
            with self.subTest(attributes):
                self.cc("-O2", FLAG, f"-DATTRIBUTES={attributes}", self.write("main.c", source))
                self.assertEqual(self.run_command("./a.out").returncode, moves)

    def test_container_of_in_one_file_exempts_the_member_in_all(self):
        main = """long valueOf(char *name) __attribute__((noinline));
            int main(void) { struct Record record = {0}; return valueOf(record.name); }"""
        self.cc("-O2", FLAG, "-c", self.write("main.c", RECORD + main))
        for offset, status in (("offsetof(struct Record, name)", 0), ("8", FAULT_STATUS)):
            with self.subTest(offset):
                other = f"long valueOf(char *name) {{ return *(long *)(name - {offset}); }}"
                self.cc("-O2", FLAG, "-c", self.write("other.c", RECORD + other))
                self.cc("main.o", "other.o")
                self.assertEqual(self.run_command("./a.out").returncode, status)
