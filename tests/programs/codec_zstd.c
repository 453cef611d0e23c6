#include "codec.h"

#include <zstd.h>

static size_t compressWhole(Bytes output, Bytes input, int level) {
  size_t size = ZSTD_compress(output.data, output.size, input.data, input.size, level);
  REQUIRE(!ZSTD_isError(size));
  return size;
}

static long decompressWhole(Bytes output, Bytes input) {
  size_t size = ZSTD_decompress(output.data, output.size, input.data, input.size);
  return ZSTD_isError(size) ? -1 : (long)size;
}

static size_t compressStream(Bytes output, Bytes input, int level) {
  ZSTD_CCtx *context = ZSTD_createCCtx();
  REQUIRE(context);
  ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, level);
  ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
  // A window that wraps leaves zstd's base pointers far outside their buffer.
  ZSTD_CCtx_setParameter(context, ZSTD_c_windowLog, 15);
  ZSTD_outBuffer to = {output.data, output.size, 0};
  ZSTD_inBuffer from = {input.data, 0, 0};
  while (from.pos < input.size) {
    from.size = from.pos + pieceAt(input, from.pos);
    REQUIRE(!ZSTD_isError(ZSTD_compressStream(context, &to, &from)));
  }
  REQUIRE(ZSTD_endStream(context, &to) == 0);
  ZSTD_freeCCtx(context);
  return to.pos;
}

static long decompressStream(Bytes output, Bytes input) {
  ZSTD_DCtx *context = ZSTD_createDCtx();
  REQUIRE(context);
  ZSTD_outBuffer to = {output.data, output.size, 0};
  ZSTD_inBuffer from = {input.data, 0, 0};
  size_t wanted = 1;
  while (wanted && !ZSTD_isError(wanted) && from.pos < input.size) {
    from.size = from.pos + pieceAt(input, from.pos);
    wanted = ZSTD_decompressStream(context, &to, &from);
  }
  ZSTD_freeDCtx(context);
  return wanted == 0 ? (long)to.pos : -1;
}

const Codec kCodec = {compressWhole,
                      decompressWhole,
                      compressStream,
                      decompressStream,
                      8,
                      {3, -5, 1, 5, 8, 13, 16, 19}};
