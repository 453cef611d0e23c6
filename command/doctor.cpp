// `cheri-jni doctor`: tries what building and running sandboxes needs, and says how to mend it.

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>
#include <vector>

#include "cheri/process/defaults.h"
#include "commands.h"

namespace cheri::command {
namespace {

namespace fs = std::filesystem;

constexpr int kFaultStatus = 162;

class ScratchFolder {
public:
  ScratchFolder() {
    std::string name = fs::temp_directory_path() / "cheri-jni-doctor-XXXXXX";
    if (mkdtemp(name.data()) == nullptr)
      throw std::system_error(errno, std::generic_category(),
                              "cannot make " + name + "; set TMPDIR to a writable folder");
    path = name;
  }
  ScratchFolder(const ScratchFolder &) = delete;
  ScratchFolder &operator=(const ScratchFolder &) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }

  fs::path path;
};

struct Outcome {
  /// -1 if the command did not start, or did not exit.
  int status = -1;
  std::string output;
};

Outcome run(std::vector<std::string> command, const ScratchFolder &scratch) {
  const fs::path log = scratch.path / "output";
  std::vector<char *> words;
  words.reserve(command.size() + 1);
  for (std::string &word : command)
    words.push_back(word.data());
  words.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(),
                                   O_WRONLY | O_CREAT | O_TRUNC, S_IRUSR | S_IWUSR);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawnp(&child, words[0], &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0)
    return {.output = command[0] + ": " + std::generic_category().message(error)};

  int status = 0;
  const bool exited = waitpid(child, &status, 0) == child && WIFEXITED(status);
  std::ostringstream output;
  output << std::ifstream(log).rdbuf();
  return {.status = exited ? WEXITSTATUS(status) : -1, .output = output.str()};
}

bool canReserveAddresses() {
  constexpr size_t kSize = size_t{1} << 40;
  void *start = mmap(nullptr, kSize, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return start != MAP_FAILED && munmap(start, kSize) == 0;
}

bool hasEnoughMappings() {
  constexpr long kLinuxDefault = 65530;
  long limit = 0;
  std::ifstream("/proc/sys/vm/max_map_count") >> limit;
  return limit >= kLinuxDefault;
}

bool canHoldLibraries(const char *folder) {
  struct statvfs system{};
  return statvfs(folder, &system) == 0 && (system.f_flag & ST_NOEXEC) == 0 &&
         access(folder, W_OK) == 0;
}

class Report {
public:
  bool check(bool passed, const std::string &what, const std::string &remedy) {
    std::cout << (passed ? "ok      " : "FAILED  ") << what << '\n';
    std::istringstream lines(passed ? "" : remedy);
    for (std::string line; std::getline(lines, line);)
      std::cout << "        " << line << '\n';
    std::cout.flush();
    healthy_ = healthy_ && passed;
    return passed;
  }

  [[nodiscard]] int status() const { return healthy_ ? 0 : 1; }

private:
  bool healthy_ = true;
};

void checkCompiler(Report &report, const fs::path &prefix, const ScratchFolder &scratch) {
  const fs::path source = scratch.path / "probe.c";
  const fs::path program = scratch.path / "probe";
  std::ofstream(source) << "int main(int count, char **words) {\n"
                           "  volatile char bytes[2];\n"
                           "  return bytes[count] = 0;\n"
                           "}\n";
  const Outcome built = run({prefix / "bin/cheri-cc", "-O1", "-o", program, source}, scratch);
  if (!report.check(built.status == 0, "cheri-cc builds a program", built.output))
    return;
  const Outcome inside = run({program}, scratch);
  report.check(inside.status == 0, "the program runs in a sandbox", inside.output);
  const Outcome outside = run({program, "overflow"}, scratch);
  report.check(outside.status == kFaultStatus, "its overflow by one byte is a fault",
               "This installation does not enforce bounds: install it again.\n" + outside.output);
}

void checkConfinement(Report &report) {
  std::string lacks;
  for (const std::string &missing : process::missingForConfinement())
    lacks += "This machine lacks " + missing + ".\n";
  report.check(lacks.empty(), "Linux can confine a helper, for isolation = process",
               lacks + "A container's seccomp profile may be the cause. Sandbox classes from "
                       "cheri-cc need none of this.");
}

void checkJava(Report &report, const fs::path &prefix, const ScratchFolder &scratch) {
  const Outcome java = run({javaLauncher(), "-version"}, scratch);
  report.check(java.status == 0, "Java runs",
               "Install JDK 8 or later, and put it on the PATH or in JAVA_HOME.\n" + java.output);
  const fs::path jar = prefix / "share/java/cheri-jni.jar";
  report.check(fs::exists(jar), "cheri-jni.jar is installed",
               jar.string() + " is missing: run make install again.");
  report.check(canHoldLibraries("/tmp"), "/tmp can hold the jar's native runtime",
               "Run Java with -Djava.io.tmpdir= and a writable folder that is not mounted noexec.");
}

} // namespace

int doctor() {
  const fs::path self = "/proc/self/exe";
  Report report;
  if (!report.check(fs::exists(self), "/proc is mounted", "Run: mount -t proc proc /proc"))
    return report.status();
  report.check(canReserveAddresses(), "address space can be reserved for sandboxes",
               "Run: ulimit -v unlimited -d unlimited; sysctl vm.overcommit_memory=0");
  report.check(hasEnoughMappings(), "there are mappings for 10,000 sandboxes",
               "Run: sysctl vm.max_map_count=65530");
  checkConfinement(report);

  const fs::path prefix = fs::canonical(self).parent_path().parent_path();
  const ScratchFolder scratch;
  checkCompiler(report, prefix, scratch);
  checkJava(report, prefix, scratch);
  return report.status();
}

} // namespace cheri::command
