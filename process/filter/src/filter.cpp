#include "cheri/process/filter.h"

#include "translation.h"

namespace cheri::process {

Filter::Filter(CallTable table) : table_(std::move(table)) {
  Translation translation = compile(table_);
  check(table_, translation);
  instructions_ = std::move(translation.instructions);
}

std::shared_ptr<const Filter>
FilterCache::get(const std::shared_ptr<const policy::ClassPolicy> &policy) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(filters_, [](const auto &entry) { return entry.first.expired(); });
  std::shared_ptr<const Filter> &filter = filters_[policy];
  if (!filter)
    filter = std::make_shared<const Filter>(merge(defaults_, *policy));
  return filter;
}

} // namespace cheri::process
