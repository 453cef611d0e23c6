// The kinds of value in a policy. Each parser throws `Mistake`.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "cheri/policy/endpoint.h"
#include "cheri/policy/rule.h"
#include "properties.h"

namespace cheri::policy {

uint64_t parseSize(std::string_view text);
std::chrono::nanoseconds parseDuration(std::string_view text);
uint32_t parseCount(std::string_view text, uint32_t least, uint32_t most);

std::string parsePath(const Item &item);
std::string parseVariable(const Item &item);
std::string parseJavaGrant(const Item &item);
std::string parseAllocator(const Item &item);
std::string parseLibraryName(const Item &item);
std::string parseLibrary(const Item &item);
EndpointPattern parseEndpoint(const Item &item);

/// A rule on a call that takes `arity` arguments.
Rule parseRule(std::string_view text, size_t arity);

} // namespace cheri::policy
