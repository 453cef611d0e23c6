// A map whose keys are Java objects, by identity.
#pragma once

#include <algorithm>
#include <bit>
#include <memory>
#include <vector>

#include "host/java_vm.h"

namespace cheri::jvm {

/// Keys are held weakly. Unlike a `WeakReference`, one is not cleared before the object's finalizer
/// has run. Values never move. The table is flat, so that a look-up among many objects waits for
/// memory as few times as it can. Not thread-safe.
template <typename Value> class ObjectMap {
public:
  struct Entry {
    Global object;
    /// Null in an empty place.
    std::unique_ptr<Value> value;
    jint hash = 0;
  };

  /// `hash` is the object's identity hash.
  [[nodiscard]] Value *find(JNIEnv *env, jint hash, jobject object) const {
    for (size_t place = firstPlace(hash); places_[place].value != nullptr; place = next(place)) {
      const Entry &entry = places_[place];
      if (entry.hash != hash)
        continue;
      __builtin_prefetch(entry.value.get());
      if (env->IsSameObject(entry.object.get(), object))
        return entry.value.get();
    }
    return nullptr;
  }

  /// The object is not in the map yet.
  Value &add(JNIEnv *env, jint hash, jobject object) {
    Entry added{Global::weak(env, object), std::make_unique<Value>(), hash};
    propagate(env);
    if (2 * (count_ + 1) > places_.size())
      rebuild(std::vector<Entry>(2 * places_.size()));
    return insert(std::move(added));
  }

  template <typename Visitor> void forEach(const Visitor &visit) const {
    for (const Entry &entry : places_)
      if (entry.value != nullptr)
        visit(*entry.value);
  }

  /// Takes out the entries for whose weak reference `isOver` is true.
  template <typename Predicate> std::vector<Entry> extractIf(const Predicate &isOver) {
    // Nothing may fail between emptying a place and rebuilding the table.
    std::vector<Entry> fresh(std::max(kLeastPlaces, std::bit_ceil(2 * count_)));
    std::vector<Entry> extracted;
    extracted.reserve(count_);
    for (Entry &entry : places_)
      if (entry.value != nullptr && isOver(entry.object))
        extracted.push_back(std::move(entry));
    rebuild(std::move(fresh));
    return extracted;
  }

private:
  static constexpr size_t kLeastPlaces = 8;

  /// Some JVMs use the address as the hash, so its bits are mixed.
  [[nodiscard]] size_t firstPlace(jint hash) const {
    return (static_cast<uint32_t>(hash) * uint64_t{0x9e3779b97f4a7c15} >> 32) &
           (places_.size() - 1);
  }
  [[nodiscard]] size_t next(size_t place) const { return (place + 1) & (places_.size() - 1); }

  Value &insert(Entry entry) {
    size_t place = firstPlace(entry.hash);
    while (places_[place].value != nullptr)
      place = next(place);
    ++count_;
    return *(places_[place] = std::move(entry)).value;
  }

  void rebuild(std::vector<Entry> other) {
    places_.swap(other);
    count_ = 0;
    for (Entry &entry : other)
      if (entry.value != nullptr)
        insert(std::move(entry));
  }

  /// A power of two, and at most half full.
  std::vector<Entry> places_ = std::vector<Entry>(kLeastPlaces);
  size_t count_ = 0;
};

} // namespace cheri::jvm
