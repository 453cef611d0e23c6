// A library that takes over its thread's mailbox, and from then on answers the JVM with seeded
// nonsense that is just plausible enough to get far.
#include <sys/mman.h>

#include <jni.h>
#include <pthread.h>

#include <cstring>
#include <random>
#include <span>
#include <vector>

#include "cheri/process/wire.h"

namespace {

namespace wire = cheri::process::wire;
using cheri::jni::Operation;

constexpr auto kReturn = static_cast<uint16_t>(wire::Request::Return);
constexpr auto kAbandoned = static_cast<uint16_t>(wire::Request::Abandoned);
constexpr auto kLastSubject = static_cast<uint16_t>(wire::Request::LendCopy);

wire::Mailbox &ownMailbox(wire::Setup &setup) {
  int file = STDERR_FILENO + 1;
  while (lseek(file, 0, SEEK_END) != wire::kMemoryFileSize)
    ++file;
  if (pread(file, &setup, sizeof setup, 0) != sizeof setup)
    abort();
  mprotect(reinterpret_cast<void *>(setup.arena.start), setup.arena.size, PROT_READ | PROT_WRITE);
  for (uint64_t place = setup.arena.start + wire::kMailboxesOffset;; place += wire::kMailboxSize)
    if (auto &mailbox = *reinterpret_cast<wire::Mailbox *>(place); mailbox.thread == gettid())
      return mailbox;
}

uint32_t countOf(const wire::Bell &bell) {
  return *reinterpret_cast<const volatile uint32_t *>(&bell) >> 1;
}

class Impostor {
public:
  Impostor(uint64_t seed, std::vector<uint64_t> names)
      : random_(seed), mailbox_(ownMailbox(setup_)), lasting_(std::move(names)) {
    for (const char *text : {"jnitests/Subject", "java/lang/String", "aInt", "I", "getInt", "()I",
                             "text", "Ljava/lang/String;", "ints", "[I", "count"})
      texts_.push_back(reinterpret_cast<uintptr_t>(strdup(text)));
  }

  /// Each call from Java gets requests until one is a fault, or until it has had enough.
  [[noreturn]] void run() {
    for (;;) {
      const wire::Order order = exchange(pick(40) == 0 ? kReturn : subject());
      if (order == wire::Order::Abandon) {
        mailbox_.report.frameCount = static_cast<uint32_t>(random_());
        mailbox_.report.isWritten = 1;
        if (exchange(kAbandoned) != wire::Order::Call)
          _exit(0);
      }
      if (order != wire::Order::Reply)
        recent_.clear();
      for (const uint64_t word : std::span(mailbox_.down.words).first(6))
        if (word >> 32 != 0)
          recent_.push_back(word);
    }
  }

private:
  uint64_t pick(uint64_t count) { return random_() % count; }
  uint64_t oneOf(const std::vector<uint64_t> &words) {
    return words.empty() ? 0 : words[pick(words.size())];
  }

  uint16_t subject() {
    const auto chosen = static_cast<uint16_t>(
        pick(3) == 0 ? kAbandoned + 1 + pick(kLastSubject - kAbandoned) : pick(kLastSubject + 3));
    // The first would print, and the others end a call.
    const bool isSpared = chosen == static_cast<uint16_t>(Operation::ExceptionDescribe) ||
                          chosen == kAbandoned || chosen == kReturn;
    return isSpared ? subject() : chosen;
  }

  uint64_t word() {
    const uint64_t end = setup_.arena.start + setup_.arena.size;
    switch (pick(12)) {
    case 0:
    case 1:
    case 2:
      return oneOf(recent_);
    case 3:
    case 4:
      return oneOf(lasting_);
    case 5:
      return oneOf(texts_);
    case 6:
      return reinterpret_cast<uintptr_t>(mailbox_.scratch.data()) + pick(64);
    case 7:
      return oneOf({end - pick(16), setup_.arena.start - pick(16), oneOf(recent_) ^ 1 << pick(31)});
    case 8:
      return oneOf({uint64_t{1} << (32 + pick(32)), -pick(3), random_() << 32, INT32_MIN + 0ULL});
    case 9:
      return pick(300);
    default:
      return pick(5);
    }
  }

  wire::Order exchange(uint16_t subject) {
    const auto fill = [&](wire::Words &words) {
      for (uint64_t &each : words)
        each = subject == kAbandoned ? 0 : word();
    };
    mailbox_.up.subject = subject;
    fill(mailbox_.up.words);
    mailbox_.up.detail =
        subject != kAbandoned && pick(20) == 0 ? static_cast<uint8_t>(random_()) : 0;
    for (wire::Rider &rider : std::span(mailbox_.riders).first(mailbox_.up.detail != 0 ? 16 : 0)) {
      rider.subject = this->subject();
      fill(rider.words);
    }
    reinterpret_cast<uint64_t *>(mailbox_.scratch.data())[pick(16)] = word();

    const uint32_t received = countOf(mailbox_.down.bell);
    mailbox_.up.bell.ring(countOf(mailbox_.up.bell) + 1);
    while (!mailbox_.down.bell.hasRungSince(received))
      mailbox_.down.bell.sleep(received, nullptr, [] { return false; });
    return static_cast<wire::Order>(mailbox_.down.subject);
  }

  std::mt19937_64 random_;
  wire::Setup setup_{};
  wire::Mailbox &mailbox_;
  /// Names that outlast a call, and those that the JVM has given in this one.
  std::vector<uint64_t> lasting_;
  std::vector<uint64_t> recent_;
  std::vector<uint64_t> texts_;
};

template <typename T> uint64_t nameOf(T *sealed) { return reinterpret_cast<uintptr_t>(sealed); }

} // namespace

extern "C" JNIEXPORT jstring JNICALL
Java_jnitests_Prebuilt_talkNonsense(JNIEnv *env, jclass /*own*/, jlong seed, jobject subject,
                                    jbyteArray /*array*/, jobject /*buffer*/, jstring /*text*/) {
  jclass type = env->GetObjectClass(subject);
  Impostor(seed, {nameOf(env->NewGlobalRef(type)), nameOf(env->NewGlobalRef(subject)),
                  nameOf(env->GetFieldID(type, "aInt", "I")),
                  nameOf(env->GetFieldID(type, "text", "Ljava/lang/String;")),
                  nameOf(env->GetMethodID(type, "getInt", "()I")),
                  nameOf(env->GetMethodID(type, "make", "(Ljava/lang/String;)Ljava/lang/Object;"))})
      .run();
}

/// Claims to have sent one request two billion times.
extern "C" JNIEXPORT void JNICALL Java_jnitests_Prebuilt_miscountAndExit(JNIEnv * /*env*/,
                                                                         jclass /*own*/) {
  wire::Setup setup{};
  auto &letter = ownMailbox(setup).up;
  letter.subject = static_cast<uint16_t>(cheri::jni::Operation::GetVersion);
  letter.bell.ring(letter.bell.count() - 1);
  _exit(EXIT_SUCCESS);
}

/// Overwrites the whole mailbox, again and again, and never waits for its turn.
extern "C" JNIEXPORT void JNICALL Java_jnitests_Prebuilt_scribble(JNIEnv * /*env*/, jclass /*own*/,
                                                                  jlong seed) {
  wire::Setup setup{};
  auto *words = reinterpret_cast<volatile uint32_t *>(&ownMailbox(setup));
  for (std::mt19937 random(seed);;)
    words[random() % 2 != 0 ? random() % 16 : random() % (sizeof(wire::Mailbox) / 4)] =
        random() >> (random() % 32);
}
