// The JNI's functions for the characters of strings.
#include <algorithm>
#include <cstring>

#include "calls.h"
#include "heap.h"
#include "jni_table.h"

namespace cheri::helper {
namespace {

/// It comes just before the characters. `free` overwrites it.
struct alignas(16) Header {
  static constexpr uint64_t kOfUtf8 = 0x8f7c'1d3a'55e0'9b41;
  static constexpr uint64_t kOfUtf16 = ~kOfUtf8;

  uint64_t mark;
};

const void *getCharacters(Operation get, jstring string, jboolean *isCopy) {
  constexpr size_t kUsualSize = 238;
  Lane &lane = Lane::get();
  for (size_t room = kUsualSize;;) {
    auto *header =
        static_cast<Header *>(allocate(sizeof(Header) + room + sizeof(jchar), Quota::Obey));
    if (header == nullptr)
      break;
    const uint64_t size = lane.request(
        {Request::ReadString,
         {static_cast<uint64_t>(get), addressOf(string), addressOf(header + 1), room}})[0];
    if (size <= room) {
      // HotSpot ends UTF-16 with a zero too.
      std::memset(reinterpret_cast<std::byte *>(header + 1) + size, 0, sizeof(jchar));
      header->mark = get == Operation::GetStringUTFChars ? Header::kOfUtf8 : Header::kOfUtf16;
      if (isCopy != nullptr)
        *isCopy = JNI_TRUE;
      return header + 1;
    }
    release(header);
    if (size == UINT64_MAX)
      return nullptr;
    room = size;
  }
  throwOutOfMemory();
  return nullptr;
}

void releaseCharacters(const char *function, const void *characters, uint64_t mark) {
  if (characters == nullptr)
    return;
  Header *header = at<Header>(addressOf(characters)) - 1;
  if (runOf(header) == nullptr || addressOf(header) % alignof(Header) != 0 || header->mark != mark)
    fail(FaultKind::JniMisuse, function,
         "the pointer was released already, or is not what the matching Get function returned");
  release(header);
}

jstring newString(JNIEnv * /*env*/, const jchar *characters, jsize length) {
  Lane &lane = Lane::get();
  const uint64_t staged = lane.stage(characters, sizeof(jchar) * std::max(length, 0));
  return at<_jstring>(
      lane.request({Operation::NewString, {staged, static_cast<uint64_t>(length)}})[0]);
}

void getRegion(JNIEnv * /*env*/, jstring string, jsize start, jsize length, jchar *into) {
  requestInto(Lane::get(), Operation::GetStringRegion, addressOf(string), start, length, into,
              sizeof(jchar) * std::max(length, 0));
}

void getUtfRegion(JNIEnv * /*env*/, jstring string, jsize start, jsize length, char *into) {
  // Modified UTF-8 has no zero byte but its terminator, and never this one.
  constexpr char kUnwritten = '\xff';
  Lane &lane = Lane::get();
  auto *text = reinterpret_cast<char *>(lane.scratch(size_t{3} * std::max(length, 0) + 1));
  if (text != nullptr)
    *text = kUnwritten;
  lane.request({Operation::GetStringUTFRegion,
                {addressOf(string), static_cast<uint64_t>(start), static_cast<uint64_t>(length),
                 addressOf(text)}});
  if (text != nullptr && *text != kUnwritten && (length != 0 || into != nullptr))
    std::memcpy(into, text, std::strlen(text) + 1);
}

} // namespace

void addStringFunctions(JNINativeInterface_ &table) {
  table.NewString = newString;
  table.GetStringRegion = getRegion;
  table.GetStringUTFRegion = getUtfRegion;
#define CHERI_CHARACTERS(Name, T, mark)                                                            \
  table.GetString##Name = [](JNIEnv *, jstring string, jboolean *isCopy) {                         \
    return static_cast<const T *>(getCharacters(Operation::GetString##Name, string, isCopy));      \
  };                                                                                               \
  table.ReleaseString##Name = [](JNIEnv *, jstring, const T *characters) {                         \
    releaseCharacters("ReleaseString" #Name, characters, Header::mark);                            \
  };
  CHERI_CHARACTERS(UTFChars, char, kOfUtf8)
  CHERI_CHARACTERS(Chars, jchar, kOfUtf16)
  CHERI_CHARACTERS(Critical, jchar, kOfUtf16)
#undef CHERI_CHARACTERS
}

} // namespace cheri::helper
