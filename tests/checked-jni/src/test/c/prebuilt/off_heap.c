// The native methods of jnitests.Addresses, which get their memory as plain addresses.
#include "cases.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

NATIVE(void, Addresses_fill, jlong address, jint size, jbyte value) {
  memset((void *)address, value, size);
}

NATIVE(jbyte, Addresses_read, jlong address) { return *(jbyte *)address; }

NATIVE(jbyte, Addresses_readBeyond, jlong address, jint offset) {
  return ((jbyte *)address)[offset];
}

NATIVE(jbyte, Addresses_readInMethodScope, jlong address) { return *(jbyte *)address; }

NATIVE(jlong, Addresses_identity, jlong number) { return number; }

NATIVE(jlong, Addresses_addressOf, jobject buffer) {
  return (jlong)JNI(GetDirectBufferAddress, buffer);
}

NATIVE(jobject, Addresses_wrap, jlong address, jint size) {
  return JNI(NewDirectByteBuffer, (void *)address, size);
}

NATIVE(void, Addresses_free, jlong address) { free((void *)address); }

NATIVE(jboolean, Addresses_dropPage, jlong address) {
  return madvise((void *)(address & -getpagesize()), 1, MADV_REMOVE) == 0;
}

NATIVE(void, Addresses_touchPages, jlong address, jlong size) {
  for (jlong offset = 0; offset < size; offset += getpagesize()) {
    *(volatile jbyte *)(address + offset) = 1;
  }
}
