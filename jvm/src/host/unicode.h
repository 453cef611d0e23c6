// The JNI's modified UTF-8, which no standard library handles.
#pragma once

#include <string>
#include <string_view>

namespace cheri::jvm {

/// Accepts both UTF-8 and modified UTF-8. Each byte that is part of neither becomes U+FFFD.
std::u16string decodeUtf8(std::string_view bytes);
std::string encodeModifiedUtf8(std::u16string_view chars);
std::string encodeUtf8(std::u16string_view chars);

} // namespace cheri::jvm
