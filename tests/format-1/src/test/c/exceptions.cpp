// The native of cherijni.released.Db that unwinds, through the released C++ library.
#include <jni.h>

#include <stdexcept>
#include <vector>

extern "C" JNIEXPORT jint Java_cherijni_released_Db_elementOr(JNIEnv *, jclass, jint index,
                                                              jint otherwise) {
  try {
    return std::vector<jint>{10, 11, 12}.at(index);
  } catch (const std::out_of_range &) {
    return otherwise;
  }
}
