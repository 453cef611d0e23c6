// Bugs of C itself. Each is a fault of its own kind.
#include "cases.h"

#include <assert.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// NOLINTBEGIN(clang-analyzer-*,bugprone-*): the bugs are the point.

enum { kSize = 13 };

static char global[kSize];
static _Thread_local char threadLocal[kSize];

static void *javaArray(JNIEnv *env, jboolean critical, jsize size) {
  jbyteArray array = JNI(NewByteArray, size);
  return critical ? JNI(GetPrimitiveArrayCritical, array, NULL)
                  : JNI(GetByteArrayElements, array, NULL);
}

/// Both ends of an object of `size` bytes can be used, and the bytes next to them cannot.
#define EDGE_CASE(name, size, object, access)                                                      \
  CASE(name) {                                                                                     \
    UNUSED char local[kSize];                                                                      \
    volatile char *bytes = opaque(object);                                                         \
    bytes[0] = bytes[(size) - 1];                                                                  \
    bytes[(size) - 1] = bytes[0];                                                                  \
    FAULTS(BOUNDS, access);                                                                        \
  }
#define EDGE_CASES(Name, size, object)                                                             \
  EDGE_CASE(loadBefore##Name, size, object, bytes[-1])                                             \
  EDGE_CASE(storeBefore##Name, size, object, bytes[-1] = 1)                                        \
  EDGE_CASE(loadPast##Name, size, object, bytes[size])                                             \
  EDGE_CASE(storePast##Name, size, object, bytes[size] = 1)

EDGE_CASES(HeapBlock, kSize, malloc(kSize))
EDGE_CASES(LargeHeapBlock, 1000001, malloc(1000001))
EDGE_CASES(Local, kSize, local)
EDGE_CASES(Alloca, kSize, __builtin_alloca(opaqueNumber(kSize)))
EDGE_CASES(Global, kSize, global)
EDGE_CASES(ThreadLocal, kSize, threadLocal)
EDGE_CASES(ArrayElements, kSize, javaArray(env, false, kSize))
EDGE_CASES(LargeArrayElements, 1000001, javaArray(env, false, 1000001))
EDGE_CASES(CriticalArray, kSize, javaArray(env, true, kSize))
EDGE_CASES(DirectBuffer, 4, JNI(GetDirectBufferAddress, MAKE("scratch buffer")))

CASE(aWideLoadThatStraddlesTheEnd) {
  char *block = opaque(malloc(kSize));
  FAULTS(BOUNDS, *(volatile long *)(block + 8));
}

CASE(aLeapToAnotherBlock) {
  char *from = opaque(malloc(kSize));
  char *to = opaque(malloc(kSize));
  FAULTS(BOUNDS, ((volatile char *)from)[opaqueNumber(to - from)] = 1);
}

CASE(aCopyThatIsTooLong) {
  char *block = opaque(malloc(kSize));
  FAULTS(BOUNDS, consume(*(char *)opaque(strcpy(block, opaque("thirteen char")))));
}

CASE(aSizeThatWrapsAround) { FAULTS(BOUNDS, memset(opaque(global + 1), 0, opaqueNumber(-1))); }

CASE(useAfterFree) {
  char *block = opaque(malloc(kSize));
  free(opaque(block));
  FAULTS(REVOKED, *(volatile char *)block);
}

CASE(useAfterTheMemoryIsReused) {
  char *block = opaque(malloc(kSize));
  const long address = opaqueNumber((long)block);
  free(opaque(block));
  bool reused = false;
  for (int i = 0; i < 1000000 && !reused; ++i) {
    char *other = opaque(malloc(kSize));
    reused = (long)other == address;
    if (!reused) {
      free(other);
    }
  }
  EXPECT(reused);
  FAULTS(REVOKED | TAG, *(volatile char *)block = 1);
}

CASE(useAfterManySweeps) {
  static char *volatile stale;
  stale = malloc(kSize);
  free(stale);
  for (int i = 0; i < 1000000; ++i) {
    free(opaque(malloc(kSize)));
  }
  opaque(malloc(kSize));
  FAULTS(REVOKED | TAG, *(volatile char *)stale = 1);
}

CASE(useAfterRealloc) {
  char *block = opaque(malloc(kSize));
  opaque(realloc(opaque(block), 100000));
  FAULTS(REVOKED, *(volatile char *)block);
}

__attribute__((noinline)) static char *addressOfLocal(void) {
  char local[kSize] = {0};
  return opaque(local);
}

CASE(useAfterReturn) {
  note("faults", "REVOKED", "");
  consume(*(volatile char *)addressOfLocal());
}

CASE(doubleFree) {
  void *block = opaque(malloc(kSize));
  free(opaque(block));
  FAULTS(REVOKED, free(opaque(block)));
}

CASE(nullPointer) { FAULTS(TAG, *(volatile char *)opaque(NULL)); }

CASE(aPointerRebuiltFromBytes) {
  char *original = opaque(malloc(kSize));
  char **rebuilt = opaque(calloc(1, sizeof(char *)));
  for (size_t i = 0; i < sizeof(char *); ++i) {
    ((volatile char *)rebuilt)[i] = (char)((uintptr_t)original >> (CHAR_BIT * i));
  }
  EXPECT(*rebuilt == original);
  FAULTS(TAG, *(volatile char *)*(char **)opaque(rebuilt));
}

CASE(aStoreToAStringLiteral) { FAULTS(PERMISSION, *(volatile char *)opaque("constant") = 'C'); }

CASE(aStoreToAConstantTable) {
  static const char *const table[] = {global};
  FAULTS(PERMISSION, *(const char *volatile *)opaque(table) = NULL);
}

typedef void (*Procedure)(void);

CASE(aCallToData) { FAULTS(PERMISSION | SEAL, ((Procedure)opaque(global))()); }

CASE(aCallToNull) { FAULTS(TAG, ((Procedure)opaque(NULL))()); }

CASE(aCallIntoTheMiddleOfAFunction) {
  FAULTS(SEAL, ((Procedure)opaque((char *)addressOfLocal + 1))());
}

CASE(aLoadFromCode) { FAULTS(SEAL, *(volatile char *)opaque((void *)addressOfLocal)); }

static long recurse(long depth) {
  static long (*volatile again)(long) = recurse;
  return again(depth + 1) + 1;
}

static long recurseWithLocals(long depth) {
  char local[4096];
  opaque(local);
  return opaqueNumber(depth) < 0 ? 0 : recurseWithLocals(depth + 1) + *(char *)opaque(local);
}

CASE(endlessRecursion) { FAULTS(STACK_OVERFLOW, consume(recurse(0))); }

CASE(endlessRecursionWithLocals) { FAULTS(STACK_OVERFLOW, consume(recurseWithLocals(0))); }

CASE(aHugeAlloca) { FAULTS(STACK_OVERFLOW, opaque(__builtin_alloca(opaqueNumber(1L << 40)))); }

CASE(divisionByZero) { FAULTS(ARITHMETIC, consume(opaqueNumber(1) / opaqueNumber(0))); }

CASE(remainderByZero) { FAULTS(ARITHMETIC, consume(opaqueNumber(1) % opaqueNumber(0))); }

CASE(divisionThatOverflows) {
  FAULTS(ARITHMETIC, consume(opaqueNumber(LONG_MIN) / opaqueNumber(-1)));
}

CASE(callingAbort) { FAULTS(ABORT, abort()); }

CASE(callingExit) { FAULTS(ABORT, exit(0)); }

CASE(callingQuickExit) { FAULTS(ABORT, _exit(3)); }

CASE(aFailedAssertion) { FAULTS(ABORT, assert(opaqueNumber(0))); }

CASE(aTrap) { FAULTS(ABORT, __builtin_trap()); }

CASE(callingFatalError) { FAULTS_SAYING(ABORT, "last words", JNI(FatalError, "last words")); }

// NOLINTEND(clang-analyzer-*,bugprone-*)
