# The native side of the suites that Maven runs from this folder.

# The plain build uses a real JDK's jni.h, which CMake finds only through JAVA_HOME.
find_program(JAVAC javac REQUIRED)
file(REAL_PATH "${JAVAC}" javac)
cmake_path(SET JAVA_HOME NORMALIZE "${javac}/../..")
find_package(JNI REQUIRED OPTIONAL_COMPONENTS JVM)

set(c "${CMAKE_CURRENT_SOURCE_DIR}/src/test/c")
file(GLOB conformance CONFIGURE_DEPENDS "${c}/conformance/*.c")

# The conformance cases are compiled again as C++, where they use JNIEnv's member functions.
set(includes ${conformance})
list(FILTER includes EXCLUDE REGEX "/natives\\.c$")
list(TRANSFORM includes REPLACE ".+" "#include \"\\0\"\n")
string(JOIN "" includes ${includes})
set(cxx_style "${CMAKE_CURRENT_BINARY_DIR}/cxx_style.cpp")
file(CONFIGURE OUTPUT "${cxx_style}" CONTENT "${includes}")

add_library(suites-plain MODULE ${conformance} "${cxx_style}" "${c}/cases/cases.c")
target_include_directories(suites-plain PRIVATE "${c}/cases")
target_link_libraries(suites-plain PRIVATE JNI::JNI)
target_compile_options(suites-plain PRIVATE -O0)
set_target_properties(suites-plain PROPERTIES OUTPUT_NAME conformance LIBRARY_OUTPUT_DIRECTORY plain)

foreach(name ending watcher)
  add_library(suites-${name} MODULE "${c}/plain/${name}.c")
  target_link_libraries(suites-${name} PRIVATE JNI::JNI)
  set_target_properties(suites-${name} PROPERTIES OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY plain)
endforeach()

# suites_class(NAME SOURCES file... [FLAGS flag...] [OBJECTS file...] [HARDENED])
# Builds sandboxed/libNAME.so, and with HARDENED also hardened/libNAME.so under -fspectre. Each link
# takes seconds, so the suites have few classes.
function(suites_class name)
  cmake_parse_arguments(PARSE_ARGV 1 arg HARDENED "" "SOURCES;FLAGS;OBJECTS")
  set(flags -O2 -g -Wall -Wextra -Werror "-I${c}/cases" ${arg_FLAGS})
  set(depends "${c}/cases/cases.h" "${c}/probe/system.h")
  set(objects ${arg_OBJECTS})
  foreach(source IN LISTS arg_SOURCES ITEMS "${c}/cases/cases.c")
    cheri_bitcode(objects NAME ${name} SOURCES "${source}" FLAGS ${flags} DEPENDS ${depends})
  endforeach()
  set(library "${CMAKE_CURRENT_BINARY_DIR}/sandboxed/lib${name}.so")
  add_custom_command(OUTPUT "${library}"
    COMMAND "${STAGE}/bin/cheri-cc" -O2 -g -shared -o "${library}" ${objects}
    DEPENDS ${objects} cheri-cc ${linked}
    VERBATIM)
  if(arg_HARDENED)
    set(hardened "${CMAKE_CURRENT_BINARY_DIR}/hardened/lib${name}.so")
    add_custom_command(OUTPUT "${hardened}"
      COMMAND "${STAGE}/bin/cheri-cc" -O2 -fspectre -shared -o "${hardened}" ${objects}
      DEPENDS "${library}"
      VERBATIM)
    list(APPEND classes "${hardened}")
  endif()
  set(classes ${classes} "${library}" PARENT_SCOPE)
endfunction()

set(linked cheri-class-stub "${STAGE_LIB}/class/on_load.o" sysroot
           "${STAGE_LIB}/sysroot/lib/libc.a" "${STAGE_LIB}/sysroot/lib/libjni.a")
file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/sandboxed" "${CMAKE_CURRENT_BINARY_DIR}/hardened")
file(GLOB probe CONFIGURE_DEPENDS "${c}/probe/*.c")
fetch_source(zlib-1.2.11 zlib)
set(inflate adler32.c crc32.c inffast.c inflate.c inftrees.c zutil.c)
list(TRANSFORM inflate PREPEND "${zlib}/")
cheri_bitcode(inflate_objects NAME zlib SOURCES ${inflate} FLAGS -O2 -g -w)
cheri_bitcode(cxx_objects NAME conformance SOURCES "${cxx_style}"
  FLAGS -O2 -g -fno-exceptions "-I${c}/cases" DEPENDS ${conformance} "${c}/cases/cases.h")

suites_class(conformance SOURCES ${conformance} OBJECTS ${cxx_objects} HARDENED)
suites_class(probe SOURCES ${probe} FLAGS -isystem "${zlib}" OBJECTS ${inflate_objects})
suites_class(other SOURCES "${c}/other/other.c")

# Plain libraries for helper processes: the probe, less what needs capabilities, and their own.
set(plain_probe ${probe})
list(FILTER plain_probe EXCLUDE REGEX "/(elements|intrinsics|memory)\\.c$")
file(GLOB prebuilt CONFIGURE_DEPENDS "${c}/prebuilt/*.c*")
add_library(suites-plain-probe MODULE ${plain_probe} ${inflate})
add_library(suites-plain-other MODULE "${c}/other/other.c")
add_library(suites-prebuilt MODULE ${prebuilt})
set_source_files_properties(${inflate} PROPERTIES COMPILE_OPTIONS -w)
target_include_directories(suites-plain-probe SYSTEM PRIVATE "${c}/prebuilt/include" "${zlib}")
target_link_libraries(suites-prebuilt PRIVATE cheri-wire)
foreach(name plain-probe plain-other prebuilt)
  target_sources(suites-${name} PRIVATE "${c}/cases/cases.c")
  target_include_directories(suites-${name} PRIVATE "${c}/cases")
  target_compile_definitions(suites-${name} PRIVATE _GNU_SOURCE=1)
  target_compile_options(suites-${name} PRIVATE -O0 -fno-sanitize=all)
  target_link_options(suites-${name} PRIVATE -fno-sanitize=all)
  target_link_libraries(suites-${name} PRIVATE JNI::JNI)
  string(REPLACE plain- "" file ${name})
  set_target_properties(suites-${name} PROPERTIES OUTPUT_NAME ${file} LIBRARY_OUTPUT_DIRECTORY plain)
endforeach()

add_custom_target(jvm-suites ALL
  DEPENDS ${classes} suites-plain suites-plain-probe suites-plain-other suites-prebuilt suites-ending
          suites-watcher cheri-jni-runtime)
add_dependencies(jvm-suites as-if-unaffected without-membarrier cheri-cc sysroot)

# Never built: it tells clang-tidy how to read the sources that only cheri-cc compiles.
add_library(suites-lint OBJECT EXCLUDE_FROM_ALL ${probe} "${c}/other/other.c")
target_include_directories(suites-lint PRIVATE "${c}/cases")
target_compile_options(suites-lint PRIVATE -nostdlibinc "SHELL:-isystem '${zlib}'"
  "SHELL:-isystem '${STAGE_LIB}/sysroot/include'")
