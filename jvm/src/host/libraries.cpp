#include "host/libraries.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <vector>

namespace cheri::jvm {

bool isInAnyLibrary(const std::string &symbol) {
  // The loader is locked during the walk, so the libraries are opened afterwards.
  std::vector<std::string> paths;
  dl_iterate_phdr(
      [](dl_phdr_info *library, size_t /*size*/, void *found) {
        static_cast<std::vector<std::string> *>(found)->emplace_back(library->dlpi_name);
        return 0;
      },
      &paths);
  return std::ranges::any_of(paths, [&](const std::string &path) {
    void *library = dlopen(path.empty() ? nullptr : path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (library == nullptr)
      return false;
    const bool exports = dlsym(library, symbol.c_str()) != nullptr;
    dlclose(library);
    return exports;
  });
}

} // namespace cheri::jvm
