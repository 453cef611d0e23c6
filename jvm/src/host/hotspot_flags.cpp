#include "host/hotspot_flags.h"

#include <dlfcn.h>

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "host/java_vm.h"

namespace cheri::jvm {
namespace {

// The rows of `gHotSpotVMStructs` and `gHotSpotVMTypes`. Each table ends with a null `type`.
struct FieldRow {
  const char *type;
  const char *name;
  const char *declaration;
  int32_t isStatic;
  uint64_t offset;
  const std::byte *address;
};

struct TypeRow {
  const char *type;
  const char *superclass;
  int32_t kinds[3];
  uint64_t size;
};

/// The first row for HotSpot's type of flags that `matches`, or null.
template <typename Row> const Row *findRow(const char *table, const char *stride, auto matches) {
  const auto *rows = static_cast<const Row *const *>(findInJvm(table));
  const auto *size = static_cast<const uint64_t *>(findInJvm(stride));
  if (rows == nullptr || size == nullptr || *size != sizeof(Row))
    return nullptr;
  for (const Row *row = *rows; row->type != nullptr; ++row)
    if (row->type == std::string_view("JVMFlag") && matches(*row))
      return row;
  return nullptr;
}

const FieldRow *findField(std::string_view name) {
  return findRow<FieldRow>("gHotSpotVMStructs", "gHotSpotVMStructEntryArrayStride",
                           [&](const FieldRow &row) { return row.name == name; });
}

template <typename T> T read(const std::byte *place) {
  T value;
  std::memcpy(static_cast<void *>(&value), place, sizeof(T));
  return value;
}

} // namespace

/// Under `-Xcheck:jni` and beside JVMTI agents, the functions of the `JavaVM` are still the JVM's.
void *findInJvm(const char *name) {
  Dl_info found{};
  if (dladdr(reinterpret_cast<void *>(java.vm->functions->GetEnv), &found) == 0)
    return nullptr;
  void *library = dlopen(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr)
    return nullptr;
  void *symbol = dlsym(library, name);
  dlclose(library);
  return symbol;
}

bool isFlagOn(std::string_view name) {
  const auto *type = findRow<TypeRow>("gHotSpotVMTypes", "gHotSpotVMTypeEntryArrayStride",
                                      [](const TypeRow & /*unused*/) { return true; });
  const FieldRow *flags = findField("flags");
  const FieldRow *count = findField("numFlags");
  const FieldRow *names = findField("_name");
  const FieldRow *values = findField("_addr");
  if (!type || !flags || !count || !names || !values)
    return false;
  for (size_t index = 0; index < read<size_t>(count->address); ++index) {
    const std::byte *flag = read<const std::byte *>(flags->address) + index * type->size;
    if (const char *each = read<const char *>(flag + names->offset); each && each == name)
      return *read<const bool *>(flag + values->offset);
  }
  return false;
}

} // namespace cheri::jvm
