// Reads the usual decimal numbers, and leaves all else to musl.
#include <ctype.h>
#include <stdlib.h>

#include "decimal.h"

#define INLINE static inline __attribute__((always_inline))

double __musl_strtod(const char *, char **);
float __musl_strtof(const char *, char **);

/// It stands for `digits * 10^exponent`, if there is an `end`.
struct Decimal {
  const char *end;
  uint64_t digits;
  long exponent;
  bool isNegative;
};

INLINE unsigned digitAt(const char *text) { return (unsigned char)*text - (unsigned)'0'; }

INLINE const char *addDigits(const char *text, struct Decimal *number, bool *fits) {
  for (unsigned digit; (digit = digitAt(text)) < 10; ++text) {
    *fits &= number->digits < powerOfTen(MOST_DIGITS - 1);
    number->digits = number->digits * 10 + digit;
  }
  return text;
}

INLINE const char *addExponent(const char *letter, struct Decimal *number, bool *fits) {
  const char *first = letter + 1 + (letter[1] == '-' || letter[1] == '+');
  struct Decimal written = {};
  const char *end = addDigits(first, &written, fits);
  number->exponent += letter[1] == '-' ? -written.digits : written.digits;
  *fits &= written.digits <= INT32_MAX;
  return end == first ? letter : end;
}

INLINE struct Decimal parse(const char *text) {
  while (isspace((unsigned char)*text))
    ++text;
  struct Decimal number = {.isNegative = *text == '-'};
  const char *first = text + (*text == '-' || *text == '+');
  bool fits = true;
  text = addDigits(first, &number, &fits);
  bool hasDigits = text != first;
  if (*text == '.') {
    first = text + 1;
    text = addDigits(first, &number, &fits);
    number.exponent = first - text;
    hasDigits |= text != first;
  }
  if (!hasDigits || (*text | 0x20) == 'x')
    return number;
  if ((*text | 0x20) == 'e')
    text = addExponent(text, &number, &fits);
  if (fits && number.exponent >= -MOST_FIVES && number.exponent <= MOST_FIVES)
    number.end = text;
  return number;
}

/// It stands for `bits * scale`. The lowest bit is set if any below it were, so that converting
/// `bits` rounds as the exact number would, in any rounding mode.
struct Binary {
  int64_t bits;
  double scale;
};

INLINE struct Binary toBinary(struct Decimal number) {
  if (number.digits == 0)
    return (struct Binary){0, number.isNegative ? -1.0 : 1.0};
  int spare = __builtin_clzl(number.digits);
  uint64_t digits = number.digits << spare;
  uint64_t fives = POWERS_OF_FIVE[number.exponent < 0 ? -number.exponent : number.exponent];
  int spareInFives = __builtin_clzl(fives) - 1;
  fives <<= spareInFives;
  long twos = number.exponent - spare;
  int64_t bits;
  if (number.exponent >= 0) {
    Wide product = (Wide)digits * fives;
    bits = (int64_t)(product >> 64) | ((uint64_t)product != 0);
    twos += 64 - spareInFives;
  } else {
    Wide dividend = (Wide)digits << 61;
    uint64_t quotient = dividend / fives;
    bits = (int64_t)quotient | (quotient * fives != (uint64_t)dividend);
    twos -= 61 - spareInFives;
  }
  return (struct Binary){number.isNegative ? -bits : bits,
                         __builtin_bit_cast(double, (1023 + twos) << 52)};
}

weak double strtod(const char *text, char **end) {
  struct Decimal number = parse(text);
  if (!number.end)
    return __musl_strtod(text, end);
  if (end)
    *end = (char *)number.end;
  struct Binary binary = toBinary(number);
  return (double)binary.bits * binary.scale;
}

weak float strtof(const char *text, char **end) {
  struct Decimal number = parse(text);
  // Beyond this it may overflow.
  if (!number.end || number.exponent > MOST_DIGITS)
    return __musl_strtof(text, end);
  if (end)
    *end = (char *)number.end;
  struct Binary binary = toBinary(number);
  return (float)((float)binary.bits * binary.scale);
}
