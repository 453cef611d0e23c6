// 2 MiB of the corpus through a compression library, at its default level.
#include "codec.h"
#include "workload.h"

#include <string.h>

enum { kInputSize = 2 << 20 };

static Bytes input, room, packed, restored;

static void compress(void) {
  packed = (Bytes){room.data, kCodec.compress(room, input, kCodec.levels[0])};
}

static void decompress(void) { REQUIRE(kCodec.decompress(restored, packed) == kInputSize); }

static void prepareInput(void) {
  input = readInput(kInputSize);
  room = allocateBytes(2 * kInputSize);
}

static void preparePacked(void) {
  prepareInput();
  compress();
  restored = allocateBytes(kInputSize);
}

static unsigned long long hashRestored(void) {
  REQUIRE(memcmp(restored.data, input.data, kInputSize) == 0);
  return hashBytes(restored.data, restored.size);
}

static unsigned long long hashPacked(void) {
  restored = allocateBytes(kInputSize);
  decompress();
  hashRestored();
  return hashBytes(packed.data, packed.size);
}

const Row kRows[] = {{"compress", prepareInput, compress, hashPacked},
                     {"decompress", preparePacked, decompress, hashRestored},
                     {0}};
