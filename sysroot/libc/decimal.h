// Converts exactly between binary and decimal, for the numbers that 128 bits can do it for. Those
// are nearly all that programs print and read. musl does the rest, with kilobytes of digits.
#pragma once

#include <stdint.h>

typedef unsigned __int128 Wide;

/// The largest power of five that fits in 63 bits, and the most digits that always fit in 64.
enum { MOST_FIVES = 27, MOST_DIGITS = 19 };

static const uint64_t POWERS_OF_FIVE[MOST_FIVES + 1] = {
#define FOUR_FROM(power) (power), 5 * (power), 25 * (power), 125 * (power)
    FOUR_FROM(1UL),
    FOUR_FROM(625UL),
    FOUR_FROM(390625UL),
    FOUR_FROM(244140625UL),
    FOUR_FROM(152587890625UL),
    FOUR_FROM(95367431640625UL),
    FOUR_FROM(59604644775390625UL),
#undef FOUR_FROM
};

static inline uint64_t powerOfTen(int exponent) { return POWERS_OF_FIVE[exponent] << exponent; }
