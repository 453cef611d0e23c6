#include "adler.h"

enum { MODULUS = 65521 };

uint32_t adler(const uint8_t *bytes, size_t length) {
  uint32_t low = 1;
  uint32_t high = 0;
  for (size_t i = 0; i < length; i++) {
    low = (low + bytes[i]) % MODULUS;
    high = (high + low) % MODULUS;
  }
  return high << 16 | low;
}
