// The native methods of cherijni.zlib.Zlib.
#include <jni.h>
#include <stdlib.h>
#include <zlib.h>

static jbyteArray fail(JNIEnv *env, int status, const char *message) {
  if ((*env)->ExceptionCheck(env))
    return NULL;
  jclass type = (*env)->FindClass(env, status == Z_MEM_ERROR ? "java/lang/OutOfMemoryError"
                                                             : "java/util/zip/DataFormatException");
  if (type)
    (*env)->ThrowNew(env, type, status == Z_MEM_ERROR ? "zlib is out of memory" : message);
  return NULL;
}

static jbyteArray toArray(JNIEnv *env, const Bytef *bytes, uLong size) {
  jbyteArray array = (*env)->NewByteArray(env, (jsize)size);
  if (array)
    (*env)->SetByteArrayRegion(env, array, 0, (jsize)size, (const jbyte *)bytes);
  return array;
}

/// Runs deflate or inflate over the whole array, and returns its last status. The output is a block
/// for the caller to free. It stops growing one byte past `limit`, which shows that there was more.
static int pump(JNIEnv *env, int step(z_stream *, int), z_stream *stream, jbyteArray array,
                uLong limit, Bytef **output) {
  stream->avail_in = (*env)->GetArrayLength(env, array);
  Bytef *input = (*env)->GetPrimitiveArrayCritical(env, array, NULL);
  if (!input)
    return Z_MEM_ERROR;
  stream->next_in = input;
  int status;
  uLong capacity = stream->avail_in / 2 + 1024;
  do {
    capacity = 2 * capacity <= limit ? 2 * capacity : limit + 1;
    Bytef *larger = realloc(*output, capacity);
    if (!larger) {
      status = Z_MEM_ERROR;
      break;
    }
    *output = larger;
    stream->next_out = larger + stream->total_out;
    stream->avail_out = capacity - stream->total_out;
    status = step(stream, Z_FINISH);
  } while ((status == Z_OK || status == Z_BUF_ERROR) && !stream->avail_out && capacity <= limit);
  (*env)->ReleasePrimitiveArrayCritical(env, array, input, JNI_ABORT);
  return status;
}

JNIEXPORT jbyteArray JNICALL Java_cherijni_zlib_Zlib_deflate(JNIEnv *env, jclass type,
                                                             jbyteArray data, jint level) {
  (void)type;
  enum { kLargestArray = 0x7fffffff };
  z_stream stream = {0};
  Bytef *output = NULL;
  int status = deflateInit(&stream, level);
  if (status == Z_OK)
    status = pump(env, deflate, &stream, data, kLargestArray, &output);
  jbyteArray result = status == Z_STREAM_END && stream.total_out <= kLargestArray
                          ? toArray(env, output, stream.total_out)
                          : fail(env, Z_MEM_ERROR, NULL);
  deflateEnd(&stream);
  free(output);
  return result;
}

/// Why inflate's output is not the whole answer, or NULL if it is.
static const char *complaint(const z_stream *stream, int status, uLong limit) {
  if (stream->total_out > limit)
    return "the data is longer than maxLength";
  if (status == Z_STREAM_END)
    return stream->avail_in ? "other bytes follow the compressed data" : NULL;
  if (status == Z_NEED_DICT)
    return "the data needs a preset dictionary";
  return stream->msg ? stream->msg : "the compressed data ends too soon";
}

JNIEXPORT jbyteArray JNICALL Java_cherijni_zlib_Zlib_inflate(JNIEnv *env, jclass type,
                                                             jbyteArray data, jint limit) {
  (void)type;
  z_stream stream = {0};
  Bytef *output = NULL;
  int status = inflateInit(&stream);
  if (status == Z_OK)
    status = pump(env, inflate, &stream, data, limit, &output);
  const char *problem = complaint(&stream, status, limit);
  jbyteArray result = problem ? fail(env, status, problem) : toArray(env, output, stream.total_out);
  inflateEnd(&stream);
  free(output);
  return result;
}
