#include "cheri/policy/policy.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>

#include "cheri/policy/explain.h"
#include "cheri/policy/learner.h"
#include "system_calls.h"

namespace cheri::policy {
namespace {

using Strings = std::vector<std::string>;
using namespace std::chrono_literals;

ClassPolicy parseX(const std::string &text) { return *parse(text).forClass("x"); }

std::string mistakeIn(const std::string &text) {
  try {
    parse(text);
  } catch (const PolicyError &error) {
    return error.what();
  }
  return "accepted";
}

TEST(PolicyFile, ReadsEveryKey) {
  const ClassPolicy policy = parseX(R"(# A comment
x.read = /a, /b c
x.write = /a
x.connect = localhost:80, 10.0.0.0/8:1-9
x.listen = [::1]:*
x.env = HOME, MODE = a=b
x.java = a.b.*, a.B$C, a.B#<init>
x.library = *libx*.so
x.off-heap = a.b.*, a.C
x.syscall.ioctl = allow if arg1 == 0x5401, errno EPERM
x.memory = 1.5g
x.timeout = 250ms
x.threads = 0
x.descriptors = 9
x.references = 7
x.scope = method
x.arrays = pin
x.on-fault = continue
x.security-manager = decides
)");
  EXPECT_EQ(policy.read, (Strings{"/a", "/b c"}));
  EXPECT_EQ(policy.write, Strings{"/a"});
  EXPECT_EQ(policy.connect.at(0).name, "localhost");
  EXPECT_EQ(policy.connect.at(1).prefix, 96 + 8);
  EXPECT_EQ(policy.connect.at(1).lastPort, 9);
  EXPECT_EQ(policy.listen.at(0).lastPort, 65535);
  EXPECT_EQ(policy.env, (Strings{"HOME", "MODE=a=b"}));
  EXPECT_EQ(policy.java, (Strings{"a.b.*", "a.B$C", "a.B#<init>"}));
  EXPECT_EQ(policy.library, Strings{"*libx*.so"});
  EXPECT_EQ(policy.offHeap, (Strings{"a.b.*", "a.C"}));
  EXPECT_EQ(policy.rules.at("ioctl").at(1).error, EPERM);
  EXPECT_EQ(policy.memory, uint64_t{1536} << 20);
  EXPECT_EQ(policy.timeout, 250ms);
  EXPECT_EQ(policy.threads, 0U);
  EXPECT_EQ(policy.fileDescriptors, 9U);
  EXPECT_EQ(policy.references, 7U);
  EXPECT_EQ(policy.scope, Scope::Method);
  EXPECT_EQ(policy.arrays, Arrays::Pin);
  EXPECT_EQ(policy.onFault, OnFault::Continue);
  EXPECT_EQ(policy.securityManager, SecurityManagerRole::Decides);
}

TEST(PolicyFile, GivesTheCleanResultHoweverItWasSaved) {
  const auto meaning = [](const std::string &text) {
    return explain(parse(text), [](const ClassPolicy &) { return Strings(); });
  };
  const std::string clean = meaning("x.read = /d\u00e9j\u00e0, /b\nx.memory = 64m\n");
  for (const char *text : {
           "x.read = /d\u00e9j\u00e0, /b\r\nx.memory = 64m\r\n",
           "x.read = /d\u00e9j\u00e0, /b\rx.memory = 64m",
           "\ufeffx.read = /d\u00e9j\u00e0, /b\nx.memory = 64m\n",
           "  x.read\t=  /d\u00e9j\u00e0 ,/b,  \n\n! note\nx.memory=64m \t\n",
           "x.READ: /d\\u00e9j\\u00E0, \\\n   /b\nX.Memory 64M\n",
           "x.read = /d\u00e9j\u00e0\nx.memory = 64 MiB\nx.read = /b\n",
       })
    EXPECT_EQ(meaning(text), clean) << text;
}

TEST(PolicyFile, NamesTheCauseOfEachMistake) {
  using namespace std::string_literals;
  const std::vector<std::pair<std::string, const char *>> cases{
      {"x.raed = /a", "unknown key 'x.raed'"},
      {"read = /a", "names no sandbox class"},
      {"libx.so.read = /a", "not the name of a sandbox class"},
      {"x.read", "has no value"},
      {"x.read = /a # why", "a comment must have a line of its own"},
      {"x.read = \"/a\"", "no quotes"},
      {"x.read ==/a", "one = too many"},
      {"x.read = ~/a", "not expanded"},
      {"x.read = ${user.home}/a", "not expanded"},
      {"x.read = /a/*", "wildcard"},
      {"x.read = /a:/b", "separate paths with commas"},
      {"x.read = /a /b", "separate paths with commas"},
      {"x.read = C:\\data", "separate folders with /"},
      {"x.read = /a, \\ \n /b", "blanks follow"},
      {"x.read = /d\xe9j\xe0", "not UTF-8"},
      {"x.read = /\xc0\x80", "not UTF-8"},
      {"x.read = /\xed\xa0\xbd", "not UTF-8"},
      {"\xff\xfex\0.\0"s, "UTF-16"},
      {"x.read =\u00a0/a", "invisible character \\u00a0"},
      {"x.read = /a\\u0000b", "not all zero"},
      {"x.read = /\\ud83d", "surrogate"},
      {"x.memory = 64", "add a unit"},
      {"x.memory = 1,5g", "exactly one value"},
      {"x.memory = 1.000m", "not a size"},
      {"x.memory = 99999999999g", "not a size"},
      {"x.memory = 1m\nx.memory = 2m", "p:2: 'x.memory' has another value on line 1"},
      {"x.timeout = 2", "with its unit"},
      {"x.threads = -1", "whole number"},
      {"x.isolation = off", "capability, process, none"},
      {"*.read = /a", "only in *.isolation"},
      {"x*.isolation = none", "not the name of a sandbox class"},
      {"x.scope = local", "global, object, method"},
      {"x.connect = localhost", "host:port"},
      {"x.connect = http://localhost:80", "host:port"},
      {"x.connect = 10.0.0:80", "not a host"},
      {"x.connect = ::1:80", "not a host"},
      {"x.listen = *:65536", "0 to 65535"},
      {"x.env = A B", "NAME=value"},
      {"x.java = java/lang/String", "names nothing in Java"},
      {"x.needs = liby.so", "is not the name of a library"},
      {"x.off-heap = a.C#m", "names nothing in Java"},
      {"x.library = lib/x.so", "has a folder"},
      {"x.syscall.opne = deny", "not a system call"},
      {"x.syscall.fork = allow", "no sandbox class can be allowed fork"},
      {"x.syscall.close = deny if arg1 == 0", "arg0 to arg0"},
      {"x.syscall.close = deny if arg0 = 0", "one of =="},
      {"x.syscall.close = errno EWHAT", "an errno"},
      {"x.syscall.close = deny, allow", "never reached"},
      {std::string(Policy::kMaxBytes + 1, '#'), "at most 1 MiB"},
  };
  for (const auto &[text, cause] : cases)
    EXPECT_PRED_FORMAT2(testing::IsSubstring, cause, mistakeIn(text));
}

TEST(PolicyFile, ListsEveryMistakeWithItsLine) {
  const std::string message = mistakeIn("x.a = 1\r\n\r\nx.read = /a\r\nx.b = 1");
  EXPECT_TRUE(message.starts_with("p:1: ")) << message;
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "\np:4: ", message);
}

TEST(PolicyFile, AMissingFileIsAnError) {
  EXPECT_THROW(Policy::load("/no/such.policy", findTestCall), PolicyError);
  EXPECT_THROW(Policy::load("/", findTestCall), PolicyError);
}

TEST(PolicyFile, KeepsClassesApart) {
  const Policy policy = parse("a.b.read = /one\na.read = two");
  EXPECT_EQ(policy.forClass("a.b")->read, Strings{"/one"});
  EXPECT_EQ(policy.forClass("a")->read, Strings{std::filesystem::current_path() / "two"});
  EXPECT_TRUE(policy.forClass("b")->read.empty());
}

TEST(PolicyFile, IsolatesAllButWhatItExempts) {
  const Policy policy = parse("A.Isolation = None\nb.threads = 1\n*.ISOLATION: none");
  EXPECT_EQ(policy.forClass("a")->isolation, Isolation::None);
  EXPECT_EQ(policy.forClass("b")->isolation, Isolation::Capability);
  EXPECT_EQ(policy.forClass(Policy::kOthers)->isolation, Isolation::None);
  EXPECT_EQ(policy.classNames(), (Strings{"A", "b"}));
  EXPECT_EQ(Policy().forClass(Policy::kOthers)->isolation, Isolation::Capability);
}

TEST(PolicyFile, ReadsBackAnyEscapedPath) {
  const std::string alphabet = " \t\n\r/\\,;:#=\"'$~*-{ux0a\x7f\xc2\xa0\xe2\x80\xff";
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  for (int round = 0; round < 5000; ++round) {
    std::string path = "/";
    for (size_t length = random() % 8; length > 0; --length)
      path += alphabet[random() % alphabet.size()];
    const std::string line = "x.read = " + escapeItem(path);
    ASSERT_EQ(mistakeIn(line), "accepted") << line;
    ASSERT_EQ(parseX(line).read, Strings{path}) << line;
  }
}

TEST(PolicyFile, IsExplainedWithItsEnforcersWarnings) {
  const std::string text =
      explain(parse("x.write = /a\nx.scope = method"),
              [](const ClassPolicy &policy) { return Strings{"mind " + policy.write.at(0)}; });
  for (const char *part : {"may write /a\n", "in Method scope\n", "  warning: mind /a\n"})
    EXPECT_PRED_FORMAT2(testing::IsSubstring, part, text);
}

TEST(PolicyFile, IsExplainedAsAProcessEnforcesIt) {
  const std::string text = explain(parse("x.isolation = process\nx.arrays = pin"),
                                   [](const ClassPolicy &) { return Strings(); });
  for (const char *part : {"gets arrays as copies\n", "is restarted after a crash"})
    EXPECT_PRED_FORMAT2(testing::IsSubstring, part, text);
}

TEST(Learning, ReplacesOnlyThePolicyInForceOrAnEarlierResult) {
  const std::string path = testing::TempDir() + "learned-" + std::to_string(getpid());
  const std::string own = "x.isolation = process\n";
  const auto contents = [&] { return (std::ostringstream() << std::ifstream(path).rdbuf()).str(); };
  std::ofstream(path) << own;
  EXPECT_THROW(Learner{path}, PolicyError);
  EXPECT_THROW(Learner(path, "y.memory = 1m\n"), PolicyError);
  EXPECT_EQ(contents(), own);

  Learner(path, own).add("x", "read", "/a");
  EXPECT_THROW(Learner{path}, PolicyError);
  EXPECT_EQ(parseX(contents()).read, Strings{"/a"});
  EXPECT_EQ(parseX(contents()).isolation, Isolation::Process);
  Learner(path, "x.memory = 1m\n").add("x", "read", "/b");
  EXPECT_EQ(parseX(contents()).read, Strings{"/b"});

  std::filesystem::remove(path);
  Learner(path).add("x", "read", "/c");
  Learner(path).add("x", "read", "/d");
  EXPECT_EQ(parseX(contents()).read, Strings{"/d"});
  std::filesystem::remove(path);
}

/// Random rules go through the parser and the evaluator. The model never sees their text.
TEST(Rules, AgreeWithAPlainModel) {
  std::mt19937_64 random(2); // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  const auto pick = [&] {
    constexpr std::array<uint64_t, 4> kCentres{0, 4, uint64_t{1} << 32, uint64_t{1} << 63};
    return kCentres.at(random() % 4) + (random() % 3) - 1;
  };
  int matches = 0;
  for (int round = 0; round < 5000; ++round) {
    RuleArguments arguments;
    std::ranges::generate(arguments, pick);
    std::ostringstream text;
    int expected = 0;
    for (int error = 1; error <= 3; ++error) {
      text << "x.syscall.mmap = errno " << error;
      bool allHold = true;
      for (uint64_t index = 0, count = 1 + (random() % 3); index < count; ++index) {
        const uint64_t argument = random() % 6;
        const uint64_t value = pick();
        uint64_t left = arguments.at(argument);
        text << (index == 0 ? " if arg" : " and arg") << argument;
        if (random() % 2 == 0) {
          const uint64_t mask = pick();
          text << " & 0x" << std::hex << mask << std::dec;
          left &= mask;
        }
        const std::array<std::pair<const char *, bool>, 6> comparisons{{{"==", left == value},
                                                                        {"!=", left != value},
                                                                        {"<", left < value},
                                                                        {"<=", left <= value},
                                                                        {">", left > value},
                                                                        {">=", left >= value}}};
        const auto [symbol, holds] = comparisons.at(random() % 6);
        text << symbol << static_cast<int64_t>(value);
        allHold = allHold && holds;
      }
      text << '\n';
      if (allHold && expected == 0)
        expected = error;
    }
    const ClassPolicy policy = parseX(text.str());
    const Rule *rule = firstMatch(policy.rules.at("mmap"), arguments);
    ASSERT_EQ(rule != nullptr ? rule->error : 0, expected) << text.str();
    matches += expected != 0 ? 1 : 0;
  }
  EXPECT_GT(matches, 1000);
  EXPECT_LT(matches, 4000);
}

} // namespace
} // namespace cheri::policy
