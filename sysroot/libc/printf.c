// Formats straight into memory. musl reads each format twice and sends every piece through a
// stream, which costs many checks. It still does the rare conversions, and every format that has
// numbered arguments or a mistake.
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#include "real_digits.h"

#define INLINE static inline __attribute__((always_inline))

int __musl_vsnprintf(char *, size_t, const char *, va_list);
int __musl_vfprintf(FILE *, const char *, va_list);

/// Each flag is the bit of its character's distance from a space.
#define FLAG(character) (1U << ((character) - ' '))
enum {
  SPACE = FLAG(' '),
  ALTERNATE = FLAG('#'),
  PLUS = FLAG('+'),
  LEFT = FLAG('-'),
  ZEROES = FLAG('0'),
  ALL_FLAGS = SPACE | ALTERNATE | PLUS | LEFT | ZEROES | FLAG('\''),
};

enum Length { PLAIN, CHAR, SHORT, LONG, OTHER_WORD, LONG_DOUBLE };

/// The longest number, with its point and exponent; and the longest text that a stream gets whole.
enum { NUMBER_SIZE = 40, LINE_SIZE = 511 };

struct Directive {
  unsigned flags;
  int width;
  /// Negative if there is none.
  int precision;
  enum Length length;
  char conversion;
};

struct Output {
  char *start;
  /// With the terminator.
  size_t size;
  /// What has been written, or would have been.
  size_t count;
  bool hasFailed;
};

/// Counts `size` more bytes, and says how many of them fit.
INLINE size_t advance(struct Output *output, size_t size) {
  size_t room = output->count < output->size ? output->size - 1 - output->count : 0;
  output->count += size;
  return size < room ? size : room;
}

static __attribute__((noinline)) void put(struct Output *output, const char *text, size_t size) {
  char *to = output->start + output->count;
  memmove(to, text, advance(output, size));
}

static __attribute__((noinline)) void fill(struct Output *output, char byte, size_t size) {
  char *to = output->start + output->count;
  memset(to, byte, advance(output, size));
}

/// Writes a prefix, some zeroes and a body, padded to the width.
INLINE void putField(struct Output *output, struct Directive directive, const char *prefix,
                     size_t prefixSize, size_t zeroes, const char *body, size_t bodySize) {
  size_t size = prefixSize + zeroes + bodySize;
  size_t padding = (size_t)directive.width > size ? directive.width - size : 0;
  if ((directive.flags & (ZEROES | LEFT)) == ZEROES) {
    zeroes += padding;
    padding = 0;
  }
  if (padding && !(directive.flags & LEFT))
    fill(output, ' ', padding);
  if (prefixSize)
    put(output, prefix, prefixSize);
  if (zeroes)
    fill(output, '0', zeroes);
  put(output, body, bodySize);
  if (padding && directive.flags & LEFT)
    fill(output, ' ', padding);
}

/// Has musl convert one argument, which comes after the width and the precision.
static __attribute__((noinline, cold)) void
putThroughMusl(struct Output *output, unsigned flags, enum Length length, int conversion, ...) {
  char format[16] = "%";
  char *next = format + 1;
  for (int flag = ' '; flag <= '0'; ++flag)
    if (flags & FLAG(flag))
      *next++ = (char)flag;
  next = stpcpy(next, length == LONG_DOUBLE ? "*.*L" : length == LONG ? "*.*l" : "*.*");
  *next++ = (char)conversion;
  *next = '\0';
  va_list arguments;
  va_start(arguments, conversion);
  size_t room = output->count < output->size ? output->size - output->count : 0;
  int size = __musl_vsnprintf(output->start + output->count, room, format, arguments);
  va_end(arguments);
  output->hasFailed |= size < 0;
  output->count += size < 0 ? 0 : size;
}

#define PUT_THROUGH_MUSL(output, directive, argument)                                              \
  putThroughMusl(output, (directive).flags, (directive).length, (directive).conversion,            \
                 (directive).width, (directive).precision, argument)

/// The sign to write, or zero.
INLINE char signOf(unsigned flags, bool isNegative) {
  return isNegative ? '-' : flags & PLUS ? '+' : flags & SPACE ? ' ' : 0;
}

/// Writes backwards from `end`, and gives the first digit. Zero has none.
INLINE char *writeDecimal(char *end, uint64_t value) {
  for (; value; value /= 10)
    *--end = (char)('0' + value % 10);
  return end;
}

INLINE void putInteger(struct Output *output, struct Directive directive, va_list *arguments) {
  bool isWord = directive.length >= LONG;
  uint64_t value = isWord ? va_arg(*arguments, uint64_t) : va_arg(*arguments, unsigned);
  int spare = isWord ? 0 : directive.length == CHAR ? 56 : directive.length == SHORT ? 48 : 32;
  bool isSigned = directive.conversion == 'd' || directive.conversion == 'i';
  int64_t signedValue = (int64_t)(value << spare) >> spare;
  value = !isSigned         ? value << spare >> spare
          : signedValue < 0 ? -(uint64_t)signedValue
                            : signedValue;

  char text[NUMBER_SIZE];
  char *end = text + sizeof text, *first = end;
  size_t prefixSize = 0;
  long fewestDigits = directive.precision < 0 ? 1 : directive.precision;
  if ((directive.conversion | 0x20) == 'x') {
    for (uint64_t rest = value; rest; rest /= 16)
      *--first = (char)("0123456789ABCDEF"[rest % 16] | (directive.conversion & 0x20));
    text[0] = '0';
    text[1] = directive.conversion;
    prefixSize = value && directive.flags & ALTERNATE ? 2 : 0;
  } else if (directive.conversion == 'o') {
    for (; value; value /= 8)
      *--first = (char)('0' + value % 8);
    if (directive.flags & ALTERNATE)
      *--first = '0';
  } else {
    first = writeDecimal(end, value);
    text[0] = signOf(directive.flags, signedValue < 0);
    prefixSize = isSigned && text[0];
  }
  if (directive.precision >= 0)
    directive.flags &= ~ZEROES;
  long size = end - first;
  putField(output, directive, text, prefixSize, fewestDigits > size ? fewestDigits - size : 0,
           first, size);
}

INLINE void putReal(struct Output *output, struct Directive directive, double value) {
  bool isAlternate = directive.flags & ALTERNATE;
  struct Rounded real = roundReal(value, (char)(directive.conversion | 0x20),
                                  directive.precision < 0 ? 6 : directive.precision, isAlternate);
  if (real.digits == TOO_LARGE) {
    PUT_THROUGH_MUSL(output, directive, value);
    return;
  }
  char text[NUMBER_SIZE];
  char *end = text + sizeof text, *first = end;
  if (real.hasExponent) {
    int size = real.exponent < 0 ? -real.exponent : real.exponent;
    *--first = (char)('0' + size % 10);
    *--first = (char)('0' + size / 10);
    *--first = real.exponent < 0 ? '-' : '+';
    *--first = (char)('E' | (directive.conversion & 0x20));
  }
  for (int place = 0; place < real.places; ++place, real.digits /= 10)
    *--first = (char)('0' + real.digits % 10);
  if (real.places > 0 || isAlternate)
    *--first = '.';
  if (real.digits == 0)
    *--first = '0';
  first = writeDecimal(first, real.digits);
  text[0] = signOf(directive.flags, __builtin_signbit(value));
  putField(output, directive, text, text[0] != 0, 0, first, end - first);
}

INLINE void putText(struct Output *output, struct Directive directive, va_list *arguments) {
  char character;
  const char *text = &character;
  size_t size = 1;
  if (directive.conversion == 'c') {
    character = (char)va_arg(*arguments, int);
  } else {
    text = va_arg(*arguments, const char *) ?: "(null)";
    size = directive.precision < 0 ? strlen(text) : strnlen(text, directive.precision);
  }
  directive.flags &= ~ZEROES;
  putField(output, directive, "", 0, 0, text, size);
}

/// A width or a precision. `INT_MIN` stands for one that is too large.
INLINE int readNumber(const char **format, va_list *arguments) {
  if (**format == '*') {
    ++*format;
    return **format >= '0' && **format <= '9' ? INT_MIN : va_arg(*arguments, int);
  }
  long number = 0;
  for (; **format >= '0' && **format <= '9' && number <= INT_MAX; ++*format)
    number = number * 10 + (**format - '0');
  return number <= INT_MAX ? (int)number : INT_MIN;
}

INLINE enum Length readLength(const char **format) {
  switch (*(*format)++) {
  case 'h':
    return **format == 'h' ? (++*format, CHAR) : SHORT;
  case 'l':
    return **format == 'l' ? (++*format, OTHER_WORD) : LONG;
  case 'j':
  case 'z':
  case 't':
    return OTHER_WORD;
  case 'L':
    return LONG_DOUBLE;
  default:
    --*format;
    return PLAIN;
  }
}

/// Reads what follows a percent sign. The conversion is zero if a number is wrong.
INLINE struct Directive readDirective(const char **format, va_list *arguments) {
  struct Directive directive = {.precision = -1};
  for (; (unsigned char)(**format - ' ') < 32 && ALL_FLAGS & FLAG(**format); ++*format)
    directive.flags |= FLAG(**format);
  directive.width = readNumber(format, arguments);
  if (directive.width != INT_MIN && **format == '.') {
    ++*format;
    directive.precision = readNumber(format, arguments);
  }
  if (directive.width == INT_MIN || directive.precision == INT_MIN)
    return directive;
  if (directive.width < 0) {
    directive.flags |= LEFT;
    directive.width = -directive.width;
  }
  directive.length = readLength(format);
  directive.conversion = *(*format)++;
  return directive;
}

/// False if musl must have the whole format.
INLINE bool convert(struct Output *output, struct Directive directive, va_list *arguments) {
  bool isPlain = directive.length == PLAIN, isLong = directive.length == LONG;
  switch (directive.conversion) {
  case 'd':
  case 'i':
  case 'o':
  case 'u':
  case 'x':
  case 'X':
    if (directive.length == LONG_DOUBLE)
      return false;
    putInteger(output, directive, arguments);
    return true;
  case 'e':
  case 'E':
  case 'f':
  case 'F':
  case 'g':
  case 'G':
    if (isPlain || isLong) {
      putReal(output, directive, va_arg(*arguments, double));
      return true;
    }
    [[fallthrough]];
  case 'a':
  case 'A':
    if (directive.length == LONG_DOUBLE)
      PUT_THROUGH_MUSL(output, directive, va_arg(*arguments, long double));
    if (isPlain || isLong)
      PUT_THROUGH_MUSL(output, directive, va_arg(*arguments, double));
    return isPlain || isLong || directive.length == LONG_DOUBLE;
  case 'c':
  case 's':
    if (isPlain)
      putText(output, directive, arguments);
    return isPlain;
  case 'p':
    if (isPlain)
      PUT_THROUGH_MUSL(output, directive, va_arg(*arguments, void *));
    return isPlain;
  default:
    return false;
  }
}

/// Writes all but the terminator. False if musl must start again.
static bool format(struct Output *output, const char *text, va_list list) {
  va_list arguments;
  va_copy(arguments, list);
  bool isKnown = true;
  while (*text && isKnown && !output->hasFailed) {
    const char *end = text;
    while (*end && *end != '%')
      ++end;
    bool isEscape = *end && end[1] == '%';
    if (end + isEscape != text)
      put(output, text, end + isEscape - text);
    text = end + (*end != 0) + isEscape;
    if (*end && !isEscape)
      isKnown = convert(output, readDirective(&text, &arguments), &arguments);
  }
  va_end(arguments);
  return isKnown;
}

weak int vsnprintf(char *buffer, size_t size, const char *text, va_list arguments) {
  struct Output output = {.start = buffer, .size = size};
  if (!format(&output, text, arguments))
    return __musl_vsnprintf(buffer, size, text, arguments);
  if (size)
    buffer[output.count < size ? output.count : size - 1] = '\0';
  if (output.count > INT_MAX)
    errno = EOVERFLOW;
  return output.hasFailed || output.count > INT_MAX ? -1 : (int)output.count;
}

weak int vfprintf(FILE *stream, const char *text, va_list arguments) {
  char line[LINE_SIZE + 1];
  struct Output output = {.start = line, .size = sizeof line};
  if (!format(&output, text, arguments) || output.hasFailed || output.count == 0 ||
      output.count > LINE_SIZE)
    return __musl_vfprintf(stream, text, arguments);
  return fwrite(line, 1, output.count, stream) == output.count ? (int)output.count : -1;
}
