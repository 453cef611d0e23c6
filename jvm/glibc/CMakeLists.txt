# The runtime and every sandbox class run on glibc 2.17, whichever glibc built them. They link
# against stubs that have only the symbols of that version, so a newer one fails the link: define it
# in newer_functions.c. The linker ignores the real libraries, which have the same names.
set(oldest 2.17)
find_package(Python3 REQUIRED COMPONENTS Interpreter)
find_program(LLVM_READELF NAMES llvm-readelf-22 llvm-readelf readelf REQUIRED)
set(script "${PROJECT_SOURCE_DIR}/tools/old_glibc.py")
set(tool Python3::Interpreter -B "${script}" --readelf "${LLVM_READELF}" --oldest ${oldest})

# Before 2.34, threads, dlopen and timers had libraries of their own.
foreach(library libc.so.6 libdl.so.2 libm.so.6 libpthread.so.0 librt.so.1)
  string(REGEX REPLACE "\\..*" "" name ${library})
  # cheri-cc links every library in the folder "class" into each sandbox class.
  if(name MATCHES "^lib(c|dl)$")
    set(stub "${STAGE_LIB}/class/stub-${name}.so")
  else()
    set(stub "${CMAKE_CURRENT_BINARY_DIR}/stub-${name}.so")
  endif()
  add_custom_command(OUTPUT "${stub}"
    COMMAND ${tool} stub "${CMAKE_C_COMPILER}" ${library} "${stub}"
    DEPENDS "${script}"
    VERBATIM)
  list(APPEND stubs "${stub}")
endforeach()
add_custom_target(glibc-stubs DEPENDS ${stubs})
add_dependencies(cheri-class-stub glibc-stubs)

find_path(ERRNO_FOLDER asm-generic/errno-base.h REQUIRED)
foreach(header errno-base errno)
  file(STRINGS "${ERRNO_FOLDER}/asm-generic/${header}.h" lines REGEX "^#define[ \t]+E[A-Z0-9]+[ \t]+[0-9]")
  string(REGEX MATCHALL "#define[ \t]+E[A-Z0-9]+" names "${lines}")
  list(TRANSFORM names REPLACE "#define[ \t]+(.*)" "ERROR(\\1)\n")
  string(APPEND errors ${names})
endforeach()
file(CONFIGURE OUTPUT error_names.inc CONTENT "${errors}")
add_library(glibc-newer-functions OBJECT newer_functions.c)
target_include_directories(glibc-newer-functions PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
set_target_properties(glibc-newer-functions PROPERTIES C_VISIBILITY_PRESET hidden C_STANDARD 17)

target_sources(cheri-jni-runtime PRIVATE "$<TARGET_OBJECTS:glibc-newer-functions>")
# The helper exports two of them.
target_sources(cheri-jni-helper PRIVATE newer_functions.c)
target_include_directories(cheri-jni-helper PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
foreach(target cheri-jni-runtime cheri-jni-helper)
  target_link_options(${target} PRIVATE ${stubs})
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${stubs})
endforeach()
add_dependencies(cheri-jni-helper glibc-stubs)
# The system's other libraries need more of glibc than the stubs have.
target_link_options(cheri-jni-helper PRIVATE LINKER:--allow-shlib-undefined)

add_custom_command(OUTPUT checked
  COMMAND ${tool} check "$<TARGET_FILE:cheri-jni-runtime>"
  COMMAND ${tool} check "$<TARGET_FILE:cheri-jni-helper>"
  COMMAND "${CMAKE_COMMAND}" -E touch checked
  DEPENDS cheri-jni-runtime "${script}"
  COMMENT "Checking that the runtime needs only glibc ${oldest}"
  VERBATIM)
add_custom_target(glibc-check ALL DEPENDS checked)
