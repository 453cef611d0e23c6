# Builds a CMake project with cheri-cc:
#
#     cmake -B build --toolchain PREFIX/share/cheri-jni/toolchain.cmake
#
# A SHARED or MODULE library becomes a sandbox class, and an executable a sandboxed program.

get_filename_component(_cheri_prefix "${CMAKE_CURRENT_LIST_DIR}/../.." ABSOLUTE)
set(CMAKE_C_COMPILER "${_cheri_prefix}/bin/cheri-cc")
set(CMAKE_CXX_COMPILER "${_cheri_prefix}/bin/cheri-c++")

# This is no cross-compilation, as the programs run here. But the host's libraries are native code,
# which no sandbox can link, so look only in the sysroot and where the user says.
list(APPEND CMAKE_FIND_ROOT_PATH "${_cheri_prefix}/lib/cheri-jni/sysroot" ${CMAKE_PREFIX_PATH})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)

# find_package(JNI) finds the sandbox's jni.h. There is no libjvm or libjawt to link.
foreach(_cheri_variable JAVA_INCLUDE_PATH JAVA_INCLUDE_PATH2 JAVA_AWT_INCLUDE_PATH)
  set(${_cheri_variable} "${_cheri_prefix}/lib/cheri-jni/sysroot/include" CACHE PATH "")
endforeach()
foreach(_cheri_variable JAVA_JVM_LIBRARY JAVA_AWT_LIBRARY)
  set(${_cheri_variable} "${_cheri_prefix}/lib/cheri-jni/sysroot/lib/libjni.a" CACHE FILEPATH "")
endforeach()
