# What runs inside a sandbox: its headers, and bitcode archives built by cheri-cc.
include(Bitcode.cmake)

fetch_source(musl THIRD_PARTY)
set(MUSL "${THIRD_PARTY}/libc/musl")
set(MUSL_GENERATED "${THIRD_PARTY}/libc/include/x86_64-linux-musl")
set(SYSROOT "${STAGE_LIB}/sysroot")

include(Headers.cmake)

add_custom_target(sysroot ALL)
add_dependencies(sysroot sysroot-headers)
if(TARGET cheri-cc)
  foreach(part libc libcxx jni)
    if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/${part}/CMakeLists.txt")
      add_subdirectory(${part})
    endif()
  endforeach()
endif()
