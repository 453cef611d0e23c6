# Stages the headers that sandboxed code includes, and the licence notices of what it links.
set(include "${SYSROOT}/include")
set(licences "${STAGE}/share/doc/cheri-jni/licenses")
set(linux "${THIRD_PARTY}/libc/include")
set(copy "${CMAKE_COMMAND}" -E copy)
set(copy_folder "${CMAKE_COMMAND}" -E copy_directory)

# Clang's own versions of these follow the language standard that it is asked for.
set(left_to_clang iso646.h stdalign.h stdarg.h stdbool.h stddef.h stdnoreturn.h)
file(GLOB musl_headers "${MUSL}/include/*.h")
list(JOIN left_to_clang "|" pattern)
list(FILTER musl_headers EXCLUDE REGEX "/(${pattern}|features.h)$")
set(copy_musl_folders)
foreach(folder arpa net netinet netpacket scsi sys)
  list(APPEND copy_musl_folders
    COMMAND ${copy_folder} "${MUSL}/include/${folder}" "${include}/${folder}")
endforeach()

set(third_party_staged "${licences}/musl.txt")
set(staged "${third_party_staged}")
add_custom_command(OUTPUT "${staged}"
  COMMAND ${copy_folder} "${linux}/any-linux-any/linux" "${include}/linux"
  COMMAND ${copy_folder} "${linux}/any-linux-any/asm-generic" "${include}/asm-generic"
  COMMAND ${copy_folder} "${linux}/any-linux-any/asm" "${linux}/x86-linux-any/asm" "${include}/asm"
  COMMAND ${copy_folder} "${linux}/generic-musl/bits" "${MUSL_GENERATED}/bits" "${include}/bits"
  COMMAND ${copy} "${MUSL}/arch/x86_64/bits/stdint.h" "${include}/bits"
  COMMAND ${copy} "${MUSL}/include/features.h" "${include}/bits/musl_features.h"
  COMMAND "${CMAKE_COMMAND}" -E rename "${include}/bits/alltypes.h"
    "${include}/bits/musl_alltypes.h"
  COMMAND ${copy} ${musl_headers} "${include}"
  ${copy_musl_folders}
  COMMAND ${copy_folder} "${THIRD_PARTY}/libcxx/include" "${THIRD_PARTY}/libcxxabi/include"
    "${include}/c++/v1"
  COMMAND "${CMAKE_COMMAND}" -E rename "${include}/c++/v1/__config"
    "${include}/c++/v1/__libcxx_config"
  COMMAND "${CMAKE_COMMAND}" -E rename "${include}/c++/v1/mutex" "${include}/c++/v1/__libcxx_mutex"
  COMMAND "${CMAKE_COMMAND}" -E rename "${include}/c++/v1/shared_mutex"
    "${include}/c++/v1/__libcxx_shared_mutex"
  COMMAND ${copy} "${THIRD_PARTY}/libcxx/LICENSE.TXT" "${licences}/libc++.txt"
  COMMAND ${copy} "${THIRD_PARTY}/libcxxabi/LICENSE.TXT" "${licences}/libc++abi.txt"
  COMMAND ${copy} "${MUSL}/COPYRIGHT" "${staged}"
  COMMAND "${CMAKE_COMMAND}" -E make_directory "${SYSROOT}/lib"
  COMMENT "Staging the headers of musl, Linux and libc++"
  VERBATIM)

# Ours are those under include/, and the C headers in which the host declares its services.
file(GLOB_RECURSE own_headers CONFIGURE_DEPENDS include/*)
file(GLOB SERVICE_HEADERS CONFIGURE_DEPENDS
  "${PROJECT_SOURCE_DIR}/libcheri-jni/include/cheri/services.h"
  "${PROJECT_SOURCE_DIR}/libcheri-jni/include/cheri/*_calls.h"
  "${PROJECT_SOURCE_DIR}/kernel/include/cheri/*_calls.h")
foreach(header IN LISTS own_headers SERVICE_HEADERS)
  string(REGEX REPLACE "^.*/include/" "${include}/" destination "${header}")
  add_custom_command(OUTPUT "${destination}"
    COMMAND ${copy} "${header}" "${destination}"
    DEPENDS "${header}" "${third_party_staged}"
    VERBATIM)
  list(APPEND staged "${destination}")
endforeach()

add_custom_target(sysroot-headers DEPENDS ${staged})
