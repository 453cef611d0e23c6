#include "functions.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>

#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "frames.h"

namespace cheri::helper {
namespace {

constexpr size_t kMostFunctions = 1 << 17;

constinit const char *latestPath = nullptr;
constinit void *library = nullptr;
/// By number. Only the pages that are used have memory.
constinit std::atomic<void *> *functions = nullptr;

jint standInForOnLoad() { return JNI_VERSION_1_1; }

void refuse(Lane &lane, const char *reason) {
  lane.request({Request::Refuse, {lane.stage(reason)}});
}

/// A key is a symbol, `+OFFSET FILE`, or `@ADDRESS ARENA` for code that was made at run time.
void *resolve(const char *key) {
  if (key[0] != '+' && key[0] != '@') {
    // A constructor may call Java, which calls back before `dlopen` has returned.
    void *symbol =
        dlsym(library != nullptr ? library : dlopen(latestPath, RTLD_LAZY | RTLD_NOLOAD), key);
    const bool isLifecycle = std::string_view(key).starts_with("JNI_On");
    return symbol == nullptr && isLifecycle ? reinterpret_cast<void *>(standInForOnLoad) : symbol;
  }
  char *rest = nullptr;
  const uint64_t place = std::strtoull(key + 1, &rest, 16);
  if (key[0] == '@')
    return std::strtoull(rest, nullptr, 16) == setup.arena.start ? at(place) : nullptr;
  void *file = dlopen(rest + 1, RTLD_LAZY | RTLD_NOLOAD);
  link_map *loaded = nullptr;
  return file != nullptr && dlinfo(file, RTLD_DI_LINKMAP, &loaded) == 0 ? at(loaded->l_addr + place)
                                                                        : nullptr;
}

[[gnu::noinline]] void *lookUp(Lane &lane, uint32_t number) {
  constexpr size_t kLongestKey = 4096;
  auto *key = reinterpret_cast<char *>(lane.scratch(kLongestKey + 1));
  key[lane.request({Request::DescribeFunction, {number, addressOf(key), kLongestKey}})[0]] = '\0';
  void *function = resolve(key);
  functions[number].store(function, std::memory_order_relaxed);
  if (function == nullptr) {
    std::array<char, 256> reason{};
    std::snprintf(reason.data(), reason.size(), "this helper process has no function %s", key);
    refuse(lane, reason.data());
  }
  return function;
}

} // namespace

void loadLibrary(Lane &lane) {
  functions = static_cast<std::atomic<void *> *>(
      mmap(nullptr, kMostFunctions * sizeof *functions, PROT_READ | PROT_WRITE,
           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  if (functions == MAP_FAILED)
    die("there is no memory for the table of functions");
  void *loaded = nullptr;
  for (const char *path = setup.libraryPaths.data(); *path != '\0'; path += std::strlen(path) + 1) {
    // As HotSpot does, so that a symbol which is never used may be missing.
    loaded = dlopen(latestPath = path, RTLD_LAZY);
    if (loaded == nullptr)
      return refuse(lane, dlerror());
  }
  library = loaded;
  readSymbols(library, latestPath);
}

void *findFunction(Lane &lane, uint32_t number) {
  if (number >= kMostFunctions)
    die("the library has too many functions");
  void *function = functions[number].load(std::memory_order_relaxed);
  return function != nullptr ? function : lookUp(lane, number);
}

std::array<char, 1024> keyOf(const void *function) {
  std::array<char, 1024> key{};
  Dl_info found{};
  link_map *file = nullptr;
  if (dladdr1(function, &found, reinterpret_cast<void **>(&file), RTLD_DL_LINKMAP) != 0)
    std::snprintf(key.data(), key.size(), "+%" PRIx64 " %s", addressOf(function) - file->l_addr,
                  found.dli_fname);
  else
    std::snprintf(key.data(), key.size(), "@%" PRIx64 " %" PRIx64, addressOf(function),
                  setup.arena.start);
  return key;
}

} // namespace cheri::helper
