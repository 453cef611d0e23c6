#include "guest.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <iterator>

// The linker defines these around the section that stands for the class's code.
extern "C" const std::byte __start_guest_code[], __stop_guest_code[];
#define GUEST_CODE [[gnu::section("guest_code"), gnu::noinline]]

namespace cheri::test {
namespace {

constexpr abi::Tag staticTag(unsigned index) {
  return abi::kFirstStaticTag + index * abi::kTagStride;
}
constexpr abi::Tag kRunTag = staticTag(0);
constexpr abi::Tag kGlobalTag = staticTag(2);
constexpr abi::Tag kConstantTag = staticTag(3);
constexpr uint64_t kGlobalSize = 64;
constexpr std::array<char, 6> kHello{"hello"};

uint64_t numberOf(const void *pointer) { return reinterpret_cast<uint64_t>(pointer); }

template <typename T, size_t N> abi::Table<T> tableOf(const std::array<T, N> &items) {
  return {items.data(), N};
}

abi::Descriptor &descriptorOf(abi::Context &context, abi::Tag tag) {
  return *reinterpret_cast<abi::Descriptor *>(numberOf(&context) + abi::kTableOffset + tag);
}

GUEST_CODE Word invokeBody(abi::Context *context, const void * /*code*/, const Word *arguments) {
  Guest guest(*context);
  (*reinterpret_cast<const Body *>(arguments[0].value))(guest);
  return {};
}

GUEST_CODE Word startThread(abi::Context *context, const void * /*code*/, const Word * /*none*/) {
  ++reinterpret_cast<uint8_t *>(context->threadLocals)[1];
  return {};
}

Word runService(Thread &thread, uint32_t /*operation*/) {
  (*reinterpret_cast<const std::function<void(Thread &)> *>(thread.argument(0).value))(thread);
  return {};
}

} // namespace

const abi::Class &guestLayout() {
  static const std::array<abi::Function, 2> functions{
      {{reinterpret_cast<void *>(invokeBody), invokeBody, "run", "vl", 1},
       {reinterpret_cast<void *>(startThread), startThread, "__cheri_entry_thread", "v", 1}}};
  static const std::array<abi::Object, 2> objects{
      {{0, kGlobalSize, "table", abi::Storage::Variable},
       {numberOf(kHello.data()), kHello.size(), "greeting", abi::Storage::SharedConstant}}};
  static const std::array<abi::Object, 1> threadLocals{{{0, 16, "mine", abi::Storage::Variable}}};
  static const std::array<abi::Relocation, 1> relocations{{{kGlobalSize - 8, 1, kConstantTag}}};
  static const std::array<std::byte, 1> threadBytes{std::byte{7}};
  static const std::array<const char *, 2> localNames{"", "buffer"};
  // One for each check, in the order of the enumeration.
  static const auto sites = [] {
    std::array<abi::Site, static_cast<size_t>(abi::Check::Unwind) + 1> all{};
    for (size_t index = 0; index < all.size(); ++index)
      all[index] = {0, 0, 1, static_cast<abi::Check>(index), false};
    return all;
  }();
  static const std::array<abi::CodeRange, 1> ranges{{{0, 0}}};
  static const std::array<abi::Location, 2> locations{{{0, 4, 10, abi::kNone}, {12, 4, 20, 0}}};
  static const abi::Frames frames{
      {__start_guest_code, static_cast<uint64_t>(__stop_guest_code - __start_guest_code)},
      tableOf(ranges),
      tableOf(locations),
      "run\0guest.c\0inlined",
      256};
  static const abi::Class layout{abi::kFormatVersion,
                                 "guest",
                                 "",
                                 tableOf(functions),
                                 tableOf(objects),
                                 tableOf(threadLocals),
                                 {{}, tableOf(relocations), 3000, 16},
                                 {tableOf(threadBytes), {}, 16, 16},
                                 tableOf(localNames),
                                 tableOf(sites),
                                 {},
                                 &frames,
                                 0};
  return layout;
}

Word Guest::host(CheriService service, uint32_t operation, std::initializer_list<Word> arguments) {
  Word *to = context.arguments.data();
  for (const Word &argument : arguments)
    *to++ = argument;
  return context.services[service](&context, operation);
}

Word Guest::gate(const std::function<void(Thread &)> &service) {
  return host(CHERI_SERVICE_GATE, 0, {integer(numberOf(&service))});
}

[[gnu::noinline]] void Guest::check(abi::Check access, Word pointer, uint64_t size) {
  const abi::Descriptor &bounds = descriptorOf(context, pointer.tag);
  const uint64_t &end = access == abi::Check::Load ? bounds.loadEnd : bounds.storeEnd;
  if (static_cast<int64_t>(pointer.value) <
          static_cast<int64_t>(__atomic_load_n(&bounds.base, __ATOMIC_RELAXED)) ||
      pointer.value + size > __atomic_load_n(&end, __ATOMIC_RELAXED))
    context.fault(&context, static_cast<uint32_t>(access), pointer.value, pointer.tag, size);
}

abi::Tag &Guest::tagAt(Word pointer) {
  const uint64_t offset =
      (pointer.value & std::atomic_ref(descriptorOf(context, pointer.tag).tagMask)) >> 1;
  return *reinterpret_cast<abi::Tag *>(context.shadow + offset);
}

GUEST_CODE uint8_t Guest::load(Word pointer) {
  check(abi::Check::Load, pointer, 1);
  return *reinterpret_cast<volatile uint8_t *>(pointer.value);
}

GUEST_CODE void Guest::store(Word pointer, uint8_t value) {
  check(abi::Check::Store, pointer, 1);
  *reinterpret_cast<volatile uint8_t *>(pointer.value) = value;
}

Word Guest::loadPointer(Word pointer) {
  check(abi::Check::Load, pointer, 8);
  uint64_t value = 0;
  std::memcpy(&value, reinterpret_cast<void *>(pointer.value), 8);
  return {value, __atomic_load_n(&tagAt(pointer), __ATOMIC_RELAXED)};
}

void Guest::storePointer(Word pointer, Word value) {
  check(abi::Check::Store, pointer, 8);
  std::memcpy(reinterpret_cast<void *>(pointer.value), &value.value, 8);
  const std::atomic_ref mask(descriptorOf(context, pointer.tag).tagMask);
  if ((mask & abi::kNoTagsYet) != 0)
    mask |= context.tagMask;
  __atomic_store_n(&tagAt(pointer), value.tag, __ATOMIC_RELAXED);
}

GUEST_CODE void Guest::fail(abi::Check check, Word pointer) {
  context.fault(&context, static_cast<uint32_t>(check), pointer.value, pointer.tag, 0);
}

GUEST_CODE void Guest::spin() {
  while (true)
    asm volatile("pause");
}

GUEST_CODE void Guest::runIllegalInstruction() { asm volatile("ud2"); }

abi::Descriptor Guest::descriptor(Word pointer) const { return descriptorOf(context, pointer.tag); }

Word Guest::global() const { return {context.data, kGlobalTag}; }
Word Guest::constant() { return {numberOf(kHello.data()), kConstantTag}; }
Word Guest::function() { return {reinterpret_cast<uint64_t>(invokeBody), kRunTag}; }
Word Guest::threadLocal() const { return {context.threadLocals, context.firstThreadLocalTag}; }

Word Guest::pushLocal(uint64_t size) {
  const uint64_t base = (context.stackPointer - size) & -abi::kLocalAlignment;
  if (base < context.stackLimit)
    fail(abi::Check::SandboxStack);
  __atomic_store_n(&context.stackPointer, base, __ATOMIC_RELAXED);
  const Word local{base, static_cast<abi::Tag>(base) + context.localTagBias};
  descriptorOf(context, local.tag) = {base, base + size, base + size,
                                      context.tagMask | uint64_t{1} << abi::kLabelShift};
  return local;
}

void Guest::popLocal(Word local) {
  const uint64_t end = descriptorOf(context, local.tag).loadEnd;
  context.emptyLocals(&context, local.value, end);
  __atomic_store_n(&context.stackPointer, (end + abi::kLocalAlignment - 1) & -abi::kLocalAlignment,
                   __ATOMIC_RELAXED);
}

void run(Thread &thread, const Body &body) {
  const Word argument = integer(numberOf(&body));
  thread.call(guestLayout().functions.data[0], {&argument, 1});
}

void run(Sandbox &sandbox, const Body &body) {
  const Word argument = integer(numberOf(&body));
  const abi::Function &function = guestLayout().functions.data[0];
  Visit(sandbox).call(function, &argument);
}

std::string outcome(Sandbox &sandbox, const Body &body) {
  try {
    run(sandbox, body);
    return "no fault";
  } catch (const Fault &fault) {
    return std::string(name(fault.kind())) + ": " + fault.message();
  }
}

testing::AssertionResult isFault(const std::string &outcome, FaultKind kind,
                                 const std::string &text) {
  return testing::AssertionResult(outcome.starts_with(std::string(name(kind)) + ":") &&
                                  outcome.find(text) != std::string::npos)
         << outcome;
}

uint64_t residentBytes() {
  uint64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * getpagesize();
}

size_t mappingCount() {
  std::ifstream maps("/proc/self/maps");
  return std::count(std::istreambuf_iterator<char>(maps), {}, '\n');
}

std::shared_ptr<Sandbox> Machine::create(SandboxOptions options) const {
  options.gate = runService;
  options.sealedNames = {"reference", "field ID", "method ID"};
  return Sandbox::create(sandboxClass, options);
}

Word Machine::newReference(Guest &guest, Lifetime lifetime) {
  Pointer reference;
  guest.gate([&](Thread &thread) {
    reference = thread.sealShared(kReference, std::make_unique<Counted>(released), lifetime);
  });
  return reference.word();
}

} // namespace cheri::test
