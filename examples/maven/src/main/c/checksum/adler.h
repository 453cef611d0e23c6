#pragma once

#include <stddef.h>
#include <stdint.h>

/// The Adler-32 checksum of RFC 1950.
uint32_t adler(const uint8_t *bytes, size_t length);
