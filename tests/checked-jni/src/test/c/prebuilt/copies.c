// The native methods of jnitests.Prebuilt that use arrays and direct buffers.
#include "cases.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

typedef struct {
  jbyte *bytes;
  jint length;
} Range;

static void *increment(void *argument) {
  const Range *range = argument;
  for (jint i = 0; i < range->length; ++i) {
    ++range->bytes[i];
  }
  return NULL;
}

/// Has Linux copy the first half of the range over the second.
static void copyByPipe(Range range) {
  int ends[2];
  const size_t half = range.length / 2;
  const struct iovec target = {range.bytes + half, half};
  if (pipe(ends) != 0 || write(ends[1], range.bytes, half) != (ssize_t)half ||
      readv(ends[0], &target, 1) != (ssize_t)half) {
    abort();
  }
  close(ends[0]);
  close(ends[1]);
}

// As jnitests.Prebuilt.Use.
enum Use { Increment, IncrementOnThread, CopyByPipe };

static void use(jint how, Range range) {
  pthread_t worker;
  if (how == Increment) {
    increment(&range);
  } else if (how == CopyByPipe) {
    copyByPipe(range);
  } else if (pthread_create(&worker, NULL, increment, &range) == 0) {
    pthread_join(worker, NULL);
  }
}

static void perform(JNIEnv *env, jobject task) {
  if (task != NULL) {
    JNI(CallStaticVoidMethod, SUBJECT_CLASS, STATIC_METHOD("perform", "(Ljava/lang/Runnable;)V"),
        task);
  }
}

NATIVE(void, Prebuilt_useCritical, jint how, jbyteArray array, jint offset, jint length) {
  jbyte *bytes = JNI(GetPrimitiveArrayCritical, array, NULL);
  use(how, (Range){bytes + offset, length});
  JNI(ReleasePrimitiveArrayCritical, array, bytes, 0);
}

NATIVE(void, Prebuilt_useElements, jint how, jbyteArray array, jint offset, jint length) {
  jbyte *bytes = JNI(GetByteArrayElements, array, NULL);
  use(how, (Range){bytes + offset, length});
  JNI(ReleaseByteArrayElements, array, bytes, 0);
}

NATIVE(void, Prebuilt_useBuffer, jint how, jobject buffer, jint offset, jint length) {
  use(how, (Range){(jbyte *)JNI(GetDirectBufferAddress, buffer) + offset, length});
}

NATIVE(jbyte, Prebuilt_lastElementAfter, jbyteArray array, jobject task) {
  jbyte *bytes = JNI(GetByteArrayElements, array, NULL);
  perform(env, task);
  const jbyte last = bytes[JNI(GetArrayLength, array) - 1];
  JNI(ReleaseByteArrayElements, array, bytes, 0);
  return last;
}

NATIVE(jbyte, Prebuilt_firstByteAfter, jbyteArray array, jobject task) {
  jbyte first = 0;
  perform(env, task);
  JNI(GetByteArrayRegion, array, 0, 1, &first);
  return first;
}

static jbyte *keptBytes;

NATIVE(void, Prebuilt_keepBuffer, jobject buffer) {
  keptBytes = JNI(GetDirectBufferAddress, buffer);
}

NATIVE(jbyte, Prebuilt_incrementKept, jobject between) {
  ++*keptBytes;
  perform(env, between);
  return ++*keptBytes;
}

NATIVE(void, Prebuilt_incrementAndWait, jobject buffer, jint file) {
  char byte = 0;
  ++*(jbyte *)JNI(GetDirectBufferAddress, buffer);
  if (read(file, &byte, 1) != 1) {
    abort();
  }
}

/// Waits for Linux to read one byte into the buffer.
NATIVE(void, Prebuilt_readInto, jobject buffer, jint offset, jint file) {
  if (read(file, (jbyte *)JNI(GetDirectBufferAddress, buffer) + offset, 1) != 1) {
    abort();
  }
}

/// Returns the end to read. The other is the next number.
NATIVE(jint, Prebuilt_openPipe) {
  int ends[2];
  return pipe(ends) == 0 ? ends[0] : -1;
}

NATIVE(void, Prebuilt_writeByte, jint file, jbyte value) {
  if (write(file, &value, 1) != 1) {
    abort();
  }
}

NATIVE(jint, Prebuilt_storeAndSync, jobject mapped, jbyte value) {
  jbyte *bytes = JNI(GetDirectBufferAddress, mapped);
  *bytes = value;
  return msync(bytes, 1, MS_SYNC);
}

/// Sets the first element to 1 as a region, and then adds 1 to it in place.
NATIVE(jbyteArray, Prebuilt_setThenIncrement, jint length) {
  jbyteArray array = JNI(NewByteArray, length);
  JNI(SetByteArrayRegion, array, 0, 1, &(jbyte){1});
  jbyte *bytes = JNI(GetPrimitiveArrayCritical, array, NULL);
  ++*bytes;
  JNI(ReleasePrimitiveArrayCritical, array, bytes, 0);
  return array;
}

NATIVE(void, Prebuilt_negateEveryThird, jlongArray array, jint offset, jint count) {
  jlong *longs = JNI(GetPrimitiveArrayCritical, array, NULL);
  for (jint i = 0; i < count; ++i) {
    longs[offset + 3 * i] *= -1;
  }
  JNI(ReleasePrimitiveArrayCritical, array, longs, 0);
}

NATIVE(jboolean, Prebuilt_aConstantKeepsItsAddress) {
  static const char kText[] = "constant";
  return JNI(GetDirectBufferAddress, JNI(NewDirectByteBuffer, (void *)kText, sizeof kText)) ==
         kText;
}

/// Reads the heap, far past any block.
NATIVE(jbyte, Prebuilt_readUnusedHeap) {
  return *((volatile jbyte *)opaque(malloc(1)) + (1 << 29));
}

NATIVE(jboolean, Prebuilt_hasTemporaryFile) {
  FILE *file = tmpfile();
  return file != NULL && fputc('x', file) == 'x' && fseek(file, 0, SEEK_SET) == 0 &&
         fgetc(file) == 'x' && fclose(file) == 0;
}

NATIVE(jobject, Prebuilt_lendFilled, jint size) {
  return JNI(NewDirectByteBuffer, memset(malloc(size), 1, size), size);
}

// As jnitests.Prebuilt.Place.
enum Place { Heap, Variable, Stack, Mapping };

/// Java doubles the last byte of a buffer over C's memory. Both then see that.
NATIVE(jobject, Prebuilt_lend, jint place, jbyte value) {
  enum { kSize = 10000 };
  static jbyte variable[kSize];
  jbyte local[kSize];
  jbyte *bytes = place == Heap       ? malloc(kSize)
                 : place == Variable ? variable
                 : place == Stack    ? local
                                     : mmap(NULL, kSize, PROT_READ | PROT_WRITE,
                                            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  bytes[kSize - 1] = value;
  jobject buffer = JNI(NewDirectByteBuffer, bytes, kSize);
  JNI(CallStaticVoidMethod, self,
      JNI(GetStaticMethodID, self, "doubleLast", "(Ljava/nio/ByteBuffer;)V"), buffer);
  const bool isShared = ((volatile jbyte *)bytes)[kSize - 1] == 2 * value &&
                        JNI(GetDirectBufferAddress, buffer) == bytes;
  return isShared ? buffer : NULL;
}
