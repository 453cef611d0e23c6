find_package(GTest REQUIRED)

# add_unit_test(NAME SOURCES file... [LIBRARIES target...])
# A GoogleTest program for host code, which ctest runs as one test. The macros STAGE_DIR and
# TEST_SOURCE_DIR name the staged product and the folder of the calling CMakeLists.txt.
function(add_unit_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} GTest::gtest_main)
  # Test bodies are long and run once: optimising them costs more than it saves.
  target_compile_options(${name} PRIVATE -O0)
  target_compile_definitions(${name} PRIVATE
    STAGE_DIR="${STAGE}" TEST_SOURCE_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES TIMEOUT 600)
endfunction()

# add_sandboxed_test(NAME SOURCES file... [FLAGS flag...] [ARGS argument...]
#                    [STATUS exit-status] [OUTPUT regular-expression])
# When the test runs, it builds a sandboxed program (with cheri-c++ if a source ends in .cpp) and
# runs it in an empty folder. The program must exit with STATUS, 0 by default, and its standard
# output and error together must match OUTPUT.
function(add_sandboxed_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "STATUS;OUTPUT" "SOURCES;FLAGS;ARGS")
  list(TRANSFORM arg_SOURCES PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/" REGEX "^[^/]")
  set(compiler cheri-cc)
  if(arg_SOURCES MATCHES "\\.cpp(;|$)")
    set(compiler cheri-c++)
  endif()
  set(compile "${STAGE}/bin/${compiler}" -O2 ${arg_SOURCES} ${arg_FLAGS})
  add_test(NAME ${name} COMMAND "${CMAKE_COMMAND}"
    "-DCOMPILE=${compile}" "-DARGS=${arg_ARGS}" "-DSTATUS=${arg_STATUS}" "-DOUTPUT=${arg_OUTPUT}"
    "-DFOLDER=${CMAKE_CURRENT_BINARY_DIR}/${name}.run"
    -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/RunSandboxedTest.cmake")
  set_tests_properties(${name} PROPERTIES TIMEOUT 600)
endfunction()
