// Rounds a double to decimal digits, as `printf` does when rounding is to nearest.
#pragma once

#include "decimal.h"

/// It stands for `digits * 10^-places`, times ten to an exponent if that is to be written.
struct Rounded {
  uint64_t digits;
  int places;
  bool hasExponent;
  int exponent;
};

static const uint64_t TOO_LARGE = UINT64_MAX;

/// `significand * 2^twos * 10^tens` to the nearest integer, with ties to even; or `TOO_LARGE`.
static uint64_t scaled(uint64_t significand, int twos, int tens) {
  if (significand == 0)
    return 0;
  twos += tens;
  if (tens < -MOST_FIVES || tens > MOST_FIVES || twos > (tens < 0 ? 72 : 11) ||
      twos < (tens < 0 ? -63 : -126))
    return TOO_LARGE;
  Wide dividend = (Wide)significand * (tens > 0 ? POWERS_OF_FIVE[tens] : 1)
                  << (twos > 0 ? twos : 0);
  int shift = twos < 0 ? -twos : 0;
  Wide divisor = (Wide)(tens < 0 ? POWERS_OF_FIVE[-tens] : 1) << shift;
  Wide quotient = tens < 0 ? dividend / divisor : dividend >> shift;
  if (quotient >= TOO_LARGE)
    return TOO_LARGE;
  Wide twiceTheRest = 2 * (dividend - (uint64_t)quotient * divisor);
  return (uint64_t)quotient + (twiceTheRest + (quotient & 1) > divisor);
}

/// `style` is `e`, `f` or `g`. The digits are `TOO_LARGE` if this cannot do it.
static inline struct Rounded roundReal(double value, char style, int precision, bool keepsZeroes) {
  const uint64_t hiddenBit = 1UL << 52;
  uint64_t bits = __builtin_bit_cast(uint64_t, __builtin_fabs(value));
  // What is not finite, or not normal, is taken for a number that is out of range.
  uint64_t significand = bits == 0 ? 0 : bits % hiddenBit + hiddenBit;
  int twos = bits == 0 ? 0 : (int)(bits / hiddenBit) - 1023;
  struct Rounded result = {.digits = TOO_LARGE, .places = precision};
  if (precision > MOST_FIVES || __builtin_flt_rounds() != 1)
    return result;
  if (style == 'f') {
    result.digits = scaled(significand, twos - 52, precision);
    return result;
  }

  result.places -= style == 'g' && precision > 0;
  if (result.places + 1 >= MOST_DIGITS)
    return result;
  // The factor is log10(2). That gives the exponent or one less, and rounding may add another.
  result.exponent = (twos * 78913 >> 18) - 1;
  do
    result.digits = scaled(significand, twos - 52, result.places - ++result.exponent);
  while (result.digits != TOO_LARGE && result.digits >= powerOfTen(result.places + 1));
  result.hasExponent = style == 'e' || result.exponent < -4 || result.exponent > result.places;
  if (!result.hasExponent)
    result.places -= result.exponent;
  if (style == 'g' && !keepsZeroes)
    for (; result.places > 0 && result.digits % 10 == 0; --result.places)
      result.digits /= 10;
  return result;
}
