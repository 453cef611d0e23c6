// `cheri-jni inspect`: what a sandbox class offers, and what its code can ask of the host.

#include <elf.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <set>

#include "cheri/jni_functions.h"
#include "cheri/kernel/describe.h"
#include "cheri/replaced_libraries.h"
#include "cheri/sandbox.h"
#include "commands.h"

namespace cheri::command {
namespace {

using Names = std::set<std::string>;

#define NAME(result, name, ...) #name,
constexpr auto kJniFunctions = std::to_array<const char *>(
    {CHERI_JNI_ENV_FUNCTIONS(NAME, NAME, NAME) CHERI_JNI_VM_FUNCTIONS(NAME, NAME)});
#undef NAME

constexpr uint32_t kAnyOperation = 0xffff;

/// Undoes the JNI's escapes: `a_B_1c__I` is `a.B_c(I)`. Other than ASCII stays as `\uXXXX`.
std::string javaName(std::string_view symbol) {
  std::string name;
  bool inSignature = false;
  for (size_t at = 0; at < symbol.size(); ++at) {
    const auto isEscape = [&](size_t index, std::string_view kinds) {
      return index + 1 < symbol.size() && symbol[index] == '_' &&
             kinds.find(symbol[index + 1]) != std::string_view::npos;
    };
    if (symbol[at] != '_') {
      name += symbol[at];
    } else if (isEscape(at, "0123")) {
      name += std::array{"\\u", "_", ";", "["}.at(symbol[++at] - '0');
    } else if (isEscape(at, "_") && !isEscape(at + 1, "01")) {
      name += '(';
      inSignature = true;
      ++at;
    } else {
      name += inSignature ? '/' : '.';
    }
  }
  return inSignature ? name + ")" : name;
}

void printList(const char *title, const Names &names) {
  std::cout << '\n' << title << (names.empty() ? ": none\n" : ":\n");
  for (const std::string &name : names)
    std::cout << "  " << printable(name) << '\n';
}

void printExports(const abi::Class &layout) {
  constexpr std::string_view kPrefix = "Java_";
  Names methods;
  Names hooks;
  for (const abi::Function &function : std::span(layout.functions.data, layout.functions.size)) {
    const std::string_view name = function.exported != 0 ? function.name : "";
    if (name.starts_with(kPrefix))
      methods.insert(javaName(name.substr(kPrefix.size())));
    else if (name.starts_with("JNI_On"))
      hooks.emplace(name);
  }
  printList("Java methods", methods);
  printList("Hooks, which may register more methods", hooks);
}

void printHostCalls(const abi::Class &layout) {
  const std::string any = "any: the code computes the number when it runs";
  Names jni;
  Names system;
  for (const uint32_t call : std::span(layout.hostCalls.data, layout.hostCalls.size)) {
    const uint32_t operation = call & kAnyOperation;
    if (call >> 16 == CHERI_SERVICE_GATE)
      system.insert(operation == kAnyOperation ? any : kernel::describeCall(operation));
    else if (call >> 16 == CHERI_SERVICE_JNI)
      jni.insert(operation < kJniFunctions.size() ? kJniFunctions[operation] : any);
  }
  // A list of nearly all says only that the class holds the JNIEnv table.
  if (jni.size() + 1 >= kJniFunctions.size())
    jni = {"all, through the JNIEnv table"};
  printList("JNI functions that it can reach", jni);
  printList("System calls that it can reach, subject to the policy", system);
}

bool isProgram(const std::string &path) {
  Elf64_Ehdr header{};
  std::ifstream(path, std::ios::binary).read(reinterpret_cast<char *>(&header), sizeof header);
  return header.e_entry != 0;
}

} // namespace

int inspect(const std::string &path) {
  // A program cannot be loaded into another, so only its note can be read.
  if (const auto version = SandboxClass::formatOf(path); version && isProgram(path)) {
    std::cout << "Sandboxed program\nFormat version: " << *version << '\n';
    return 0;
  }
  const std::shared_ptr<SandboxClass> sandboxClass =
      SandboxClass::load(std::filesystem::absolute(path));
  const abi::Class &layout = sandboxClass->layout();
  const std::string options = layout.options;
  std::cout << "Sandbox class:  " << printable(layout.name) << '\n'
            << "Format version: " << layout.formatVersion << '\n'
            << "Options:        "
            << printable(options.substr(0, options.find(abi::kReplacesOption))) << '\n'
            << "Spectre:        " << (layout.resistsSpeculation != 0 ? "hardened" : "not hardened")
            << '\n';
  const std::vector<std::string> replaced = abi::replacedLibraries(options);
  printList("Plain libraries that it replaces", {replaced.begin(), replaced.end()});
  printExports(layout);
  printHostCalls(layout);
  return 0;
}

} // namespace cheri::command
