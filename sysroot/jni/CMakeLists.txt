cheri_bitcode(JNI_OBJECTS NAME jni LINT
  SOURCES "${CMAKE_CURRENT_SOURCE_DIR}/glue.cpp"
  FLAGS -O2 -std=c++20 -fno-exceptions -Wall -Wextra -Werror)
cheri_archive(sysroot-libjni libjni.a ${JNI_OBJECTS})
