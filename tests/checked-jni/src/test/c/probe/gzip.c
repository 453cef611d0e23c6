// A correct caller of zlib 1.2.11's inflateGetHeader, through which CVE-2022-37434 is reached.
#include "cases.h"

#include <stdlib.h>
#include <zlib.h>

enum { kExtraRoom = 32, kPiece = 64 };

/// Inflates a gzip file that arrives in pieces, and returns the size of its contents.
NATIVE(jint, Probe_gunzip, jbyteArray file) {
  const jsize size = JNI(GetArrayLength, file);
  jbyte *bytes = JNI(GetByteArrayElements, file, NULL);
  Bytef output[256];
  gz_header header = {.extra = malloc(kExtraRoom), .extra_max = kExtraRoom};
  z_stream stream = {.next_in = (Bytef *)bytes, .next_out = output, .avail_out = sizeof output};
  int status = inflateInit2(&stream, 16 + MAX_WBITS);
  inflateGetHeader(&stream, &header);
  for (jsize at = 0; at < size && status == Z_OK; at += kPiece) {
    stream.avail_in = size - at < kPiece ? size - at : kPiece;
    status = inflate(&stream, Z_NO_FLUSH);
  }
  inflateEnd(&stream);
  free(header.extra);
  JNI(ReleaseByteArrayElements, file, bytes, JNI_ABORT);
  return status == Z_STREAM_END ? (jint)stream.total_out : -1;
}
