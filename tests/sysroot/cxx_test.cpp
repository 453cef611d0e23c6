// The C++ library and runtime.
#include "check.h"

#include <algorithm>
#include <any>
#include <atomic>
#include <charconv>
#include <condition_variable>
#include <deque>
#include <filesystem>
#include <fstream>
#include <functional>
#include <future>
#include <iomanip>
#include <iostream>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <shared_mutex>
#include <sstream>
#include <thread>
#include <unordered_map>
#include <variant>

namespace {

template <typename Exception, typename Body> bool throws(Body body) {
  try {
    body();
  } catch (const Exception &) {
    return true;
  }
  return false;
}

/// Appends to a log when it is destroyed.
struct Witness {
  std::string &log;
  char mark;
  ~Witness() { log += mark; }
};

struct Named {
  virtual ~Named() = default;
  virtual std::string name() const { return "named"; }
};
struct Left : virtual Named {
  int left = 1;
};
struct Right : virtual Named {
  int right = 2;
  int twice() const { return 2 * right; }
};
struct Both : Left, Right {
  std::string name() const override { return "both"; }
};

const std::map<std::string, int> kBuiltAtStart{{"a key too long to be kept inside the string", 7}};

TEST(staticConstructorsHaveRun) { CHECK(kBuiltAtStart.begin()->second == 7); }

TEST(containersKeepPointersAsTheyGrow) {
  std::vector<std::string> words;
  std::deque<std::unique_ptr<int>> queue;
  std::unordered_map<std::string, std::list<int>> lists;
  for (int index = 0; index < 2000; ++index) {
    words.push_back(std::string(index % 40, 'x') + std::to_string(index));
    queue.push_front(std::make_unique<int>(index));
    lists[words.back().substr(0, 1)].push_back(index);
  }
  std::sort(words.begin(), words.end());
  std::stable_sort(queue.begin(), queue.end(), [](auto &a, auto &b) { return *a % 2 < *b % 2; });
  CHECK(words.front() == "0" && words.back() == std::string(39, 'x') + "999");
  CHECK(*queue.front() == 1998 && *queue.back() == 1 && lists.at("x").size() == 1950);
}

TEST(typeErasureKeepsPointers) {
  auto shared = std::make_shared<std::string>("shared");
  const std::weak_ptr<std::string> weak = shared;
  std::any boxed = std::function<size_t()>([shared] { return shared->size(); });
  std::variant<int, std::any> either = boxed;
  CHECK(std::any_cast<std::function<size_t()>>(std::get<1>(either))() == 6);
  either = 0;
  boxed.reset();
  shared.reset();
  CHECK(weak.expired());
}

TEST(newHonoursAlignmentAndReportsFailure) {
  struct alignas(256) Aligned {
    char byte;
  };
  const auto aligned = std::make_unique<Aligned[]>(3);
  CHECK(OPAQUE(reinterpret_cast<uintptr_t>(aligned.get())) % 256 == 0);
  const size_t huge = OPAQUE(SIZE_MAX / 4);
  CHECK(throws<std::bad_alloc>([&] { ::operator delete(::operator new(huge)); }));
  CHECK(!::operator new(huge, std::nothrow));
}

TEST(dynamicTypesAndMemberPointersWork) {
  Both both;
  Left *left = OPAQUE(static_cast<Left *>(&both));
  CHECK(dynamic_cast<Right *>(left)->right == 2 && dynamic_cast<void *>(left) == &both);
  CHECK(typeid(*left) == typeid(Both) && left->name() == "both");
  Left alone;
  CHECK(throws<std::bad_cast>([&] { (void)dynamic_cast<Right &>(*OPAQUE(&alone)); }));

  int (Both::*volatile plain)() const = &Both::twice;
  std::string (Named::*volatile overridden)() const = &Named::name;
  CHECK((both.*plain)() == 4 && (both.*overridden)() == "both");
}

[[gnu::noinline]] void throwThrough(std::string &log, int depth) {
  const Witness witness{log, static_cast<char>('0' + depth)};
  if (depth == 0)
    throw Both();
  try {
    throwThrough(log, depth - 1);
  } catch (int) {
    log += '!';
  }
}

TEST(exceptionsRunDestructorsAndBindToABase) {
  std::string log;
  try {
    throwThrough(log, 3);
  } catch (const std::exception &) {
    log += '!';
  } catch (const Right &caught) {
    log += caught.name() + std::to_string(caught.right);
  }
  CHECK(log == "0123both2" && std::uncaught_exceptions() == 0);
}

TEST(exceptionsNestAndAreRethrown) {
  struct CatchesWhileUnwinding {
    ~CatchesWhileUnwinding() {
      CHECK(std::uncaught_exceptions() == 1);
      CHECK(throws<std::out_of_range>([] { (void)std::string().at(1); }));
    }
  };
  std::exception_ptr kept;
  try {
    try {
      const CatchesWhileUnwinding local;
      throw std::runtime_error("outer");
    } catch (...) {
      CHECK(throws<const char *>([] { throw "inner"; }));
      throw;
    }
  } catch (const std::runtime_error &error) {
    CHECK(std::string(error.what()) == "outer");
    kept = std::current_exception();
  }
  CHECK(throws<std::runtime_error>([&] { std::rethrow_exception(kept); }));
}

TEST(exceptionsPassThroughTheCLibrary) {
  int numbers[] = {2, 1};
  CHECK(throws<int>(
      [&] { qsort(numbers, 2, sizeof(int), [](const void *, const void *) -> int { throw 1; }); }));
}

TEST(aStaticWhoseInitialiserThrowsIsTriedAgain) {
  int attempts = 0;
  const auto value = [&] {
    static const int made = ++attempts == 1 ? throw 0 : attempts;
    return made;
  };
  CHECK(throws<int>(value) && value() == 2 && value() == 2);
}

TEST(streamsFormatAndParse) {
  std::stringstream stream;
  stream << std::setw(6) << std::hex << 255 << ' ' << std::fixed << std::setprecision(2) << 2.5;
  CHECK(stream.str() == "    ff 2.50");
  int integer = 0;
  double real = 0;
  CHECK(stream >> integer >> real && integer == 255 && real == 2.5);
  char shortest[32];
  CHECK(std::string(shortest, std::to_chars(shortest, shortest + 32, OPAQUE(0.3)).ptr) == "0.3");
  std::cout << "written by " << std::quoted("cout") << '\n';
}

TEST(filesAreWrittenListedAndRemoved) {
  namespace fs = std::filesystem;
  CHECK(fs::create_directories("a/b"));
  std::ofstream("a/b/c.txt") << "two words\n";
  std::string line;
  CHECK(std::getline(std::ifstream("a/b/c.txt"), line) && line == "two words");
  CHECK(fs::directory_iterator("a/b")->file_size() == 10 && fs::remove_all("a") == 3);
  CHECK(throws<fs::filesystem_error>([] { (void)fs::file_size("a"); }));
}

TEST(theRandomDeviceVaries) {
  std::random_device device;
  const unsigned first = device();
  CHECK(device() != first || device() != first);
}

TEST(threadsShareOneInitialisationAndDestroyTheirLocals) {
  static std::atomic<int> built, destroyed;
  struct Slow {
    Slow() {
      ++built;
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
  };
  struct Local {
    ~Local() { ++destroyed; }
  };
  std::vector<std::thread> threads;
  threads.reserve(4);
  for (int index = 0; index < 4; ++index)
    threads.emplace_back([] {
      static const Slow slow;
      thread_local const Local local;
    });
  for (std::thread &thread : threads)
    thread.join();
  CHECK(built == 1 && destroyed == 4);
}

template <typename Task> auto onAnotherThread(Task task) {
  return std::async(std::launch::async, task).get();
}

template <typename Mutex> void checkTimedLocks() {
  using namespace std::chrono;
  Mutex mutex;
  CHECK(mutex.try_lock_for(hours::max()));
  const auto deadline = system_clock::now() + milliseconds(20);
  CHECK(!onAnotherThread([&] { return mutex.try_lock_until(deadline); }));
  CHECK(system_clock::now() >= deadline);
  CHECK(!onAnotherThread([&] { return mutex.try_lock_for(seconds(-1)) || mutex.try_lock(); }));
  auto waiter = std::async(std::launch::async, [&] {
    return std::unique_lock(mutex, steady_clock::time_point::max()).owns_lock();
  });
  mutex.unlock();
  CHECK(waiter.get());
}

TEST(timedMutexesKeepTheirDeadlines) {
  checkTimedLocks<std::timed_mutex>();
  checkTimedLocks<std::recursive_timed_mutex>();
  checkTimedLocks<std::shared_timed_mutex>();
  std::recursive_timed_mutex recursive;
  const std::scoped_lock outer(recursive);
  CHECK(std::unique_lock(recursive, std::chrono::seconds(0)).owns_lock());
}

TEST(sharedMutexesAdmitReadersTogether) {
  std::shared_mutex mutex;
  std::shared_lock reader(mutex);
  CHECK(onAnotherThread([&] { return std::shared_lock(mutex, std::try_to_lock).owns_lock(); }));
  CHECK(!onAnotherThread([&] { return mutex.try_lock(); }));
  reader.unlock();
  const std::scoped_lock writer(mutex);
  CHECK(!onAnotherThread([&] { return mutex.try_lock_shared(); }));
}

TEST(callOnceTriesAgainOnlyAfterAnException) {
  std::once_flag flag;
  int runs = 0;
  CHECK(throws<int>([&] { std::call_once(flag, [&] { throw ++runs; }); }));
  for (int round = 0; round < 3; ++round)
    std::call_once(flag, [&] { ++runs; });
  CHECK(runs == 2);
}

TEST(futuresCarryValuesAndExceptions) {
  std::promise<std::string> promise;
  auto doubled = std::async(std::launch::async, [&] { return promise.get_future().get() + "!"; });
  promise.set_value("a value that is long enough for the heap");
  CHECK(doubled.get().back() == '!');
  auto failed = std::async(std::launch::async, [] { throw std::logic_error("on a thread"); });
  CHECK(throws<std::logic_error>([&] { failed.get(); }));
}

} // namespace
