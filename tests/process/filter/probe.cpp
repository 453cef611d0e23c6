// Lets tests/proofs/seccomp.py run the filter's compiler and checker. Each request is a line of
// numbers, and has one line as its answer:
//
//   compile TABLE                  the instructions, as CODE JT JF K for each
//   check INDEX CODE JT JF K       1 if the last filter passes its check with that instruction
//
// A TABLE is a VERDICT and a list of calls. A call is a number and a list of cases, a case is a
// VERDICT and a list of tests, and a test is ARGUMENT WIDTH COMPARISON MASK VALUE. A VERDICT is
// KIND ERROR, and a list starts with its length.

#include <iostream>

#include "translation.h"

namespace {

using namespace cheri::process;

template <typename T = uint64_t> T take() {
  uint64_t number = 0;
  std::cin >> number;
  return static_cast<T>(number);
}

Verdict takeVerdict() { return {take<Verdict::Kind>(), take<int>(), {}}; }

CallTable takeTable() {
  CallTable table{{}, takeVerdict()};
  for (uint64_t calls = take(); calls > 0; --calls) {
    std::vector<Case> &cases = table.calls[take<uint32_t>()];
    for (uint64_t count = take(); count > 0; --count) {
      cases.push_back({{}, takeVerdict()});
      for (uint64_t tests = take(); tests > 0; --tests) {
        const auto argument = take<uint8_t>();
        const auto width = take<Width>();
        cases.back().tests.push_back(
            {{argument, take<cheri::policy::Comparison>(), take(), take()}, width});
      }
    }
  }
  return table;
}

bool passes(const CallTable &table, const Translation &translation) {
  try {
    check(table, translation);
    return true;
  } catch (const FilterError &) {
    return false;
  }
}

} // namespace

int main() {
  CallTable table;
  Translation translation;
  for (std::string request; std::cin >> request; std::cout << '\n') {
    if (request == "compile") {
      table = takeTable();
      translation = compile(table);
      check(table, translation);
      for (const sock_filter &each : translation.instructions)
        std::cout << each.code << ' ' << +each.jt << ' ' << +each.jf << ' ' << each.k << ' ';
    } else {
      Translation changed = translation;
      sock_filter &instruction = changed.instructions.at(take());
      instruction = {take<uint16_t>(), take<uint8_t>(), take<uint8_t>(), take<uint32_t>()};
      std::cout << passes(table, changed);
    }
  }
}
