#include "codec.h"

#include <lz4.h>
#include <lz4frame.h>
#include <lz4hc.h>

static size_t compressWhole(Bytes output, Bytes input, int level) {
  const char *from = (const char *)input.data;
  char *to = (char *)output.data;
  int size = level == 1 ? LZ4_compress_default(from, to, (int)input.size, (int)output.size)
                        : LZ4_compress_HC(from, to, (int)input.size, (int)output.size, level);
  REQUIRE(size > 0);
  return size;
}

static long decompressWhole(Bytes output, Bytes input) {
  int size = LZ4_decompress_safe((const char *)input.data, (char *)output.data, (int)input.size,
                                 (int)output.size);
  return size < 0 ? -1 : size;
}

static size_t checked(size_t result) {
  REQUIRE(!LZ4F_isError(result));
  return result;
}

static size_t compressStream(Bytes output, Bytes input, int level) {
  LZ4F_cctx *context;
  checked(LZ4F_createCompressionContext(&context, LZ4F_VERSION));
  LZ4F_preferences_t preferences = {.frameInfo.contentChecksumFlag = LZ4F_contentChecksumEnabled,
                                    .compressionLevel = level};
  size_t size = checked(LZ4F_compressBegin(context, output.data, output.size, &preferences));
  for (size_t read = 0; read < input.size; read += pieceAt(input, read))
    size += checked(LZ4F_compressUpdate(context, output.data + size, output.size - size,
                                        input.data + read, pieceAt(input, read), NULL));
  size += checked(LZ4F_compressEnd(context, output.data + size, output.size - size, NULL));
  LZ4F_freeCompressionContext(context);
  return size;
}

static long decompressStream(Bytes output, Bytes input) {
  LZ4F_dctx *context;
  checked(LZ4F_createDecompressionContext(&context, LZ4F_VERSION));
  size_t read = 0, written = 0, wanted, taken;
  do {
    size_t made = output.size - written;
    taken = pieceAt(input, read);
    wanted =
        LZ4F_decompress(context, output.data + written, &made, input.data + read, &taken, NULL);
    read += taken;
    written += made;
  } while (wanted && !LZ4F_isError(wanted) && taken);
  LZ4F_freeDecompressionContext(context);
  return wanted == 0 ? (long)written : -1;
}

const Codec kCodec = {compressWhole, decompressWhole, compressStream, decompressStream, 4,
                      {1, 2, 9, 12}};
