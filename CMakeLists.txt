cmake_minimum_required(VERSION 3.25)
project(cheri-jni VERSION 0.1.0 LANGUAGES C CXX ASM)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Werror)
add_link_options(-fuse-ld=lld)

# The build lays the product out here exactly as it is installed.
set(STAGE "${PROJECT_BINARY_DIR}/stage")
set(STAGE_LIB "${STAGE}/lib/cheri-jni")

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
include(FetchSource)
include(Sanitizers)
enable_testing()

add_subdirectory(libcheri-jni)
add_subdirectory(compiler)
add_subdirectory(policy)
add_subdirectory(kernel)
add_subdirectory(sysroot)
add_subdirectory(process)
add_subdirectory(jvm)
if(SANITIZERS)
  # An object with both bitcode and machine code would be instrumented twice.
  target_compile_options(cheri-machine PRIVATE -fno-lto)
  target_compile_options(cheri-jni-runtime PRIVATE -fno-lto)
  # The tests preload the sanitizers' own library, which needs today's glibc.
  target_link_options(cheri-jni-runtime PRIVATE LINKER:-z,undefs)
else()
  add_subdirectory(jvm/glibc)
endif()
add_subdirectory(command)
# The target tests/all builds these.
add_subdirectory(tests EXCLUDE_FROM_ALL)

configure_file(cmake/toolchain.cmake "${STAGE}/share/cheri-jni/toolchain.cmake" COPYONLY)
configure_file(LICENSE "${STAGE}/share/doc/cheri-jni/LICENSE" COPYONLY)
