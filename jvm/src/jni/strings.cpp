// Strings. The sandbox only ever sees copies, and what it passes in is normalised.
#include <algorithm>
#include <array>
#include <cstring>

#include "host/unicode.h"
#include "jni/functions.h"

namespace cheri::jvm {
namespace {

using String = Required<Builtin::String>;
enum class Encoding : bool { Utf16, Utf8 };

struct DelegatedString final : DelegatedCopy {
  DelegatedString(Call &call, size_t size, Encoding encoding)
      : DelegatedCopy(call.thread(), size), encoding(encoding) {}

  Encoding encoding;
};

Pointer newJavaString(Call &call, std::u16string_view chars) {
  if (chars.size() > INT32_MAX)
    throw Exhausted("a Java string cannot be that long");
  JNIEnv *env = call.env();
  const auto length = static_cast<jsize>(chars.size());
  Local<> string = call.inJava([&] {
    return Local<>(env, env->NewString(reinterpret_cast<const jchar *>(chars.data()), length));
  });
  return newLocal(call, std::move(string),
                  Facts::instanceOf(builtin(Builtin::String)).withLength(length));
}

Pointer newStringUtf16(Call &call, Pointer chars, jsize length) {
  if (length < 0)
    misuse("the length is {}", length);
  const size_t size = call.thread().readable(chars, sizeof(jchar) * length).size();
  // Memory that has never been touched costs the sandbox nothing, so its copy must count.
  const ChargedMemory copy(call.thread(), size);
  std::ranges::copy(call.thread().readable(chars, size), copy.bytes().begin());
  return newJavaString(
      call, {reinterpret_cast<const char16_t *>(copy.bytes().data()), static_cast<size_t>(length)});
}

Pointer newStringUtf8(Call &call, Pointer bytes) {
  if (bytes.isNull())
    return {};
  const std::string text = call.thread().copyString(bytes);
  if (text.size() > INT32_MAX || std::ranges::any_of(text, [](char byte) { return byte < 0; }))
    return newJavaString(call, decodeUtf8(text));
  JNIEnv *env = call.env();
  return newLocal(call, call.inJava([&] { return Local<>(env, env->NewStringUTF(text.c_str())); }),
                  Facts::instanceOf(builtin(Builtin::String)));
}

std::u16string readChars(Call &call, String &string, jsize start, jsize length) {
  const jsize size = string.stringLength();
  if (start < 0 || length < 0 || start > size - length)
    call.raise("java/lang/StringIndexOutOfBoundsException",
               cheri::format("offset {}, count {}, length {}", start, length, size));
  std::u16string chars(length, u'\0');
  call.env()->GetStringRegion(string.get<jstring>(), start, length,
                              reinterpret_cast<jchar *>(chars.data()));
  propagate(call.env());
  return chars;
}

jsize getLength(Call & /*call*/, String string) { return string.stringLength(); }

jsize getUtfLength(Call &call, String string) {
  return call.env()->GetStringUTFLength(string.get<jstring>());
}

jlong getUtfLengthAsLong(Call &call, String string) {
  requireVersion(JNI_VERSION_24, "24");
  return call.env()->GetStringUTFLengthAsLong(string.get<jstring>());
}

/// Delegates `size` bytes, which `fill` writes.
template <typename Fill>
Pointer delegateChars(Call &call, Encoding encoding, size_t size, Pointer isCopy,
                      const Fill &fill) {
  reportCopy(call, isCopy, true);
  call.instance().pressure.relieve(call.thread());
  auto delegation = std::make_unique<DelegatedString>(call, size, encoding);
  const std::span memory = delegation->memory();
  fill(memory.data());
  return call.thread().delegateShared(memory, Access::Read, "Java string", std::move(delegation));
}

Pointer getUtf16Chars(Call &call, String string, Pointer isCopy) {
  const jsize length = string.stringLength();
  return delegateChars(call, Encoding::Utf16, sizeof(jchar) * length, isCopy, [&](void *into) {
    call.env()->GetStringRegion(string.get<jstring>(), 0, length, static_cast<jchar *>(into));
    propagate(call.env());
  });
}

Pointer getUtf8Chars(Call &call, String string, Pointer isCopy) {
  JNIEnv *env = call.env();
  auto *handle = string.get<jstring>();
  const jsize length = string.stringLength();
  // Each character takes up to three bytes, and the JVM counts them in a `jsize`.
  if (length >= INT32_MAX / 3)
    throw Exhausted("the string is too long to convert to UTF-8");
  // A short string is quicker to convert than to measure first. No character becomes a zero, so
  // this gives only what the JVM has written, even if it fails.
  if (std::array<char, 1024> text; 3 * static_cast<size_t>(length) < text.size()) {
    std::fill_n(text.begin(), 3 * length + 1, 0);
    env->GetStringUTFRegion(handle, 0, length, text.data());
    const size_t size = std::strlen(text.data()) + 1;
    if (size <= static_cast<size_t>(length))
      propagate(env);
    return delegateChars(call, Encoding::Utf8, size, isCopy,
                         [&](void *into) { std::memcpy(into, text.data(), size); });
  }
  const size_t size = env->GetStringUTFLength(handle) + size_t{1};
  return delegateChars(call, Encoding::Utf8, size, isCopy, [&](void *into) {
    env->GetStringUTFRegion(handle, 0, length, static_cast<char *>(into));
    propagate(env);
    static_cast<char *>(into)[size - 1] = '\0';
  });
}

/// The copy alone says what to release.
template <Encoding kEncoding> void releaseChars(Call &call, Pointer /*string*/, Pointer chars) {
  if (chars.isNull())
    return;
  const auto *delegation = dynamic_cast<DelegatedString *>(call.thread().delegationOf(chars));
  if (delegation == nullptr || delegation->encoding != kEncoding ||
      reinterpret_cast<uintptr_t>(delegation->memory().data()) != chars.address() ||
      !call.thread().revokeShared(chars))
    misuse("the pointer was released already, or is not what the matching Get function returned");
}

void getUtf16Region(Call &call, String string, jsize start, jsize length, Pointer into) {
  const std::u16string chars = readChars(call, string, start, length);
  const std::span bytes = std::as_bytes(std::span(chars));
  std::ranges::copy(bytes, call.thread().writable(into, bytes.size()).begin());
}

/// The specification promises no terminator, but HotSpot writes one. So does this, if it fits.
void getUtfRegion(Call &call, String string, jsize start, jsize length, Pointer into) {
  const std::string bytes = encodeModifiedUtf8(readChars(call, string, start, length));
  const size_t size = bytes.size() + (call.thread().remaining(into) > bytes.size() ? 1 : 0);
  std::ranges::copy(std::as_bytes(std::span(bytes.c_str(), size)),
                    call.thread().writable(into, size).begin());
}

} // namespace

void addStringFunctions(FunctionTable &table) {
  table.add<newStringUtf16>(Operation::NewString);
  table.add<newStringUtf8>(Operation::NewStringUTF);
  table.add<getLength>(Operation::GetStringLength);
  table.add<getUtfLength>(Operation::GetStringUTFLength);
  table.add<getUtfLengthAsLong>(Operation::GetStringUTFLengthAsLong);
  table.add<getUtf16Chars>(Operation::GetStringChars);
  table.add<getUtf16Chars>(Operation::GetStringCritical);
  table.add<getUtf8Chars>(Operation::GetStringUTFChars);
  table.add<releaseChars<Encoding::Utf16>>(Operation::ReleaseStringChars);
  table.add<releaseChars<Encoding::Utf16>>(Operation::ReleaseStringCritical);
  table.add<releaseChars<Encoding::Utf8>>(Operation::ReleaseStringUTFChars);
  table.add<getUtf16Region>(Operation::GetStringRegion);
  table.add<getUtfRegion>(Operation::GetStringUTFRegion);
}

} // namespace cheri::jvm
