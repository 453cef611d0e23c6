#include "codec.h"

#include <zlib.h>

static size_t compressWhole(Bytes output, Bytes input, int level) {
  uLongf size = output.size;
  REQUIRE(compress2(output.data, &size, input.data, input.size, level) == Z_OK);
  return size;
}

static long decompressWhole(Bytes output, Bytes input) {
  uLongf size = output.size;
  return uncompress(output.data, &size, input.data, input.size) == Z_OK ? (long)size : -1;
}

/// Feeds deflate or inflate piece by piece, and returns its last status.
static int pump(int step(z_stream *, int), z_stream *stream, Bytes output, Bytes input) {
  stream->next_out = output.data;
  stream->avail_out = output.size;
  int status = Z_OK;
  while (status == Z_OK) {
    stream->next_in = input.data + stream->total_in;
    stream->avail_in = pieceAt(input, stream->total_in);
    status = step(stream, stream->avail_in ? Z_NO_FLUSH : Z_FINISH);
  }
  return status;
}

static size_t compressStream(Bytes output, Bytes input, int level) {
  z_stream stream = {0};
  REQUIRE(deflateInit(&stream, level) == Z_OK);
  REQUIRE(pump(deflate, &stream, output, input) == Z_STREAM_END);
  deflateEnd(&stream);
  return stream.total_out;
}

static long decompressStream(Bytes output, Bytes input) {
  z_stream stream = {0};
  REQUIRE(inflateInit(&stream) == Z_OK);
  int status = pump(inflate, &stream, output, input);
  inflateEnd(&stream);
  return status == Z_STREAM_END ? (long)stream.total_out : -1;
}

const Codec kCodec = {compressWhole, decompressWhole, compressStream, decompressStream, 4,
                      {6, 0, 1, 9}};
