// Compresses standard input at each level, restores it, then feeds the decoder damaged copies.
// Everything printed must be the same in a plain build and in a sandbox.
#include "codec.h"

#include <string.h>

enum { kInputSize = 300000, kDamagedCopies = 40 };

static Bytes copyOf(const unsigned char *data, size_t size) {
  Bytes copy = allocateBytes(size);
  memcpy(copy.data, data, size);
  return copy;
}

static void decodeDamaged(Decompress *decompress, Bytes packed, Bytes output) {
  uint64_t random = packed.size;
  int refused = 0;
  for (int i = 0; i < kDamagedCopies; i++) {
    Bytes damaged =
        copyOf(packed.data, i % 4 ? packed.size : 1 + nextRandom(&random) % packed.size);
    size_t offset = nextRandom(&random) % damaged.size;
    damaged.data[offset] ^= 1 + nextRandom(&random) % 255;
    refused += decompress(output, damaged) < 0;
    free(damaged.data);
  }
  printf("refused %d damaged copies\n", refused);
}

static void exercise(const char *name, Compress *compress, Decompress *decompress, Bytes input) {
  Bytes room = allocateBytes(2 * input.size);
  Bytes restored = allocateBytes(input.size);
  for (int i = 0; i < kCodec.levelCount; i++) {
    Bytes packed = copyOf(room.data, compress(room, input, kCodec.levels[i]));
    printf("%s, level %d: %zu bytes, hash %llx\n", name, kCodec.levels[i], packed.size,
           hashBytes(packed.data, packed.size));
    memset(restored.data, 0, restored.size);
    REQUIRE(decompress(restored, packed) == (long)input.size);
    REQUIRE(memcmp(restored.data, input.data, input.size) == 0);
    if (i == 0)
      decodeDamaged(decompress, packed, restored);
    free(packed.data);
  }
  free(restored.data);
  free(room.data);
}

int main(void) {
  Bytes input = readInput(kInputSize);
  exercise("whole", kCodec.compress, kCodec.decompress, input);
  exercise("stream", kCodec.compressStream, kCodec.decompressStream, input);
  free(input.data);
}
