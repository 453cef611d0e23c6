# What runs inside a sandbox: its headers, and bitcode archives built by cheri-cc.
include(Bitcode.cmake)

fetch_source(musl THIRD_PARTY)
set(MUSL "${THIRD_PARTY}/libc/musl")
set(MUSL_GENERATED "${THIRD_PARTY}/libc/include/x86_64-linux-musl")
set(SYSROOT "${STAGE_LIB}/sysroot")

include(Headers.cmake)

add_custom_target(sysroot ALL)
add_dependencies(sysroot sysroot-headers)
add_subdirectory(libc)
add_subdirectory(libcxx)
add_subdirectory(jni)
