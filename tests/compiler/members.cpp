// Bounds inside a class, with -fsubobject-bounds.
// NOLINTBEGIN: most cases are deliberate bugs.
#include "cases.h"

#include <array>
#include <string>

static volatile int four = 4;

template <typename T, int kLength> struct Buffer {
  T items[kLength];
  long after = 0;

  constexpr T &operator[](int index) { return items[index]; }
  OPAQUE T *data() { return items; }
};

constexpr int last() {
  Buffer<int, 4> buffer{{1, 2, 3, 4}};
  return buffer[3];
}
static_assert(last() == 4);

CASE(index_in_template, BOUNDS) { Buffer<int, 4>{}[four] = 1; }
CASE(pointer_from_template, BOUNDS) { Buffer<int, 4>{}.data()[four] = 1; }
CASE(standard_array_in_structure, BOUNDS) {
  static struct {
    std::array<char, 4> bytes;
    int after;
  } global;
  global.bytes[four] = 1;
}

struct Base {
  virtual ~Base() = default;
  char name[4] = "abc";
  int number = 1;
};
struct Derived : Base {
  char more[4] = "def";
  int numbers[2] = {2, 3};
  std::string text = "short";
};
OPAQUE static void put(char (&array)[4], int index) { array[index] = 1; }
CASE(inherited_member_by_reference, BOUNDS) { put((new Derived)->name, four); }
CASE(implicit_copies_span_members, OK) {
  Derived original;
  original.number = original.numbers[1] = four;
  Derived constructed = original, assigned;
  assigned = std::move(constructed);
  assigned.text += std::string(40, 'x');
  EXPECT(assigned.number == 4 && assigned.numbers[1] == 4 && assigned.text.starts_with("shortx"));
}
// NOLINTEND
