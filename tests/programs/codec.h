// A compression library, as codec.c tests it and the benchmarks time it.
#pragma once

#include "support.h"

/// Compresses into `output`, which has room, and returns the size.
typedef size_t Compress(Bytes output, Bytes input, int level);

/// Returns the size, or -1 if the input is damaged or the output too small.
typedef long Decompress(Bytes output, Bytes input);

typedef struct {
  /// In one call. The first level is the library's default.
  Compress *compress;
  Decompress *decompress;
  /// Through the streaming interface, whose windows slide and wrap.
  Compress *compressStream;
  Decompress *decompressStream;
  int levelCount;
  int levels[8];
} Codec;

extern const Codec kCodec;

/// How much of the input a streaming call is given.
static inline size_t pieceAt(Bytes input, size_t offset) {
  enum { kPiece = 3001 };
  return input.size - offset < kPiece ? input.size - offset : kPiece;
}
