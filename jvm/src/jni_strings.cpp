// Strings. The sandbox only ever sees copies, and what it passes in is normalised.
#include <algorithm>

#include "functions.h"
#include "unicode.h"

namespace cheri::jvm {
namespace {

using String = Required<Builtin::String>;
enum class Encoding : bool { Utf16, Utf8 };

struct StringGrant final : Holding {
  StringGrant(Call &call, size_t size, Encoding encoding)
      : Holding(call.instance(), size), copy(call.thread(), size), encoding(encoding) {}

  ChargedMemory copy;
  Encoding encoding;
};

Pointer newJavaString(Call &call, const std::u16string &chars) {
  if (chars.size() > INT32_MAX)
    throw Exhausted("a Java string cannot be that long");
  JNIEnv *env = call.env();
  const auto length = static_cast<jsize>(chars.size());
  Local<> string = call.inJava([&] {
    return Local<>(env, env->NewString(reinterpret_cast<const jchar *>(chars.data()), length));
  });
  return call.newLocal(std::move(string),
                       Facts::instanceOf(builtin(Builtin::String)).withLength(length));
}

Pointer newStringUtf16(Call &call, Pointer chars, jsize length) {
  if (length < 0)
    misuse("the length is {}", length);
  const std::span bytes = call.thread().readable(chars, sizeof(jchar) * length);
  std::u16string copy(length, u'\0');
  std::ranges::copy(bytes, reinterpret_cast<std::byte *>(copy.data()));
  return newJavaString(call, copy);
}

Pointer newStringUtf8(Call &call, Pointer bytes) {
  if (bytes.isNull())
    return {};
  return newJavaString(call, decodeUtf8(call.thread().copyString(bytes)));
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

std::string readUtf8(Call &call, String &string) {
  return encodeModifiedUtf8(readChars(call, string, 0, string.stringLength()));
}

jsize getLength(Call & /*call*/, String string) { return string.stringLength(); }

jsize getUtfLength(Call &call, String string) {
  return call.env()->GetStringUTFLength(string.get<jstring>());
}

jlong getUtfLengthAsLong(Call &call, String string) {
  requireVersion(JNI_VERSION_24, "24");
  return call.env()->GetStringUTFLengthAsLong(string.get<jstring>());
}

Pointer delegateCopy(Call &call, std::span<const std::byte> bytes, Encoding encoding,
                     Pointer isCopy) {
  reportCopy(call, isCopy, true);
  call.instance().relievePressure(call.thread());
  auto grant = std::make_unique<StringGrant>(call, bytes.size(), encoding);
  const std::span memory = grant->copy.bytes();
  std::ranges::copy(bytes, memory.begin());
  return call.thread().delegateShared(memory, Access::Read, "Java string", std::move(grant));
}

Pointer getChars(Call &call, String string, Pointer isCopy) {
  const std::u16string chars = readChars(call, string, 0, string.stringLength());
  return delegateCopy(call, std::as_bytes(std::span(chars)), Encoding::Utf16, isCopy);
}

Pointer getUtfChars(Call &call, String string, Pointer isCopy) {
  const std::string bytes = readUtf8(call, string);
  return delegateCopy(call, std::as_bytes(std::span(bytes.c_str(), bytes.size() + 1)),
                      Encoding::Utf8, isCopy);
}

/// The copy alone says what to release.
template <Encoding kEncoding> void releaseChars(Call &call, Pointer /*string*/, Pointer chars) {
  if (chars.isNull())
    return;
  const auto *grant = dynamic_cast<StringGrant *>(call.thread().grantOf(chars));
  if (grant == nullptr || grant->encoding != kEncoding ||
      reinterpret_cast<uintptr_t>(grant->copy.bytes().data()) != chars.address() ||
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
  table.add<getChars>(Operation::GetStringChars);
  table.add<getChars>(Operation::GetStringCritical);
  table.add<getUtfChars>(Operation::GetStringUTFChars);
  table.add<releaseChars<Encoding::Utf16>>(Operation::ReleaseStringChars);
  table.add<releaseChars<Encoding::Utf16>>(Operation::ReleaseStringCritical);
  table.add<releaseChars<Encoding::Utf8>>(Operation::ReleaseStringUTFChars);
  table.add<getUtf16Region>(Operation::GetStringRegion);
  table.add<getUtfRegion>(Operation::GetStringUTFRegion);
}

} // namespace cheri::jvm
