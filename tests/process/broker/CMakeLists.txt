add_executable(broker-puppet puppet.cpp)
target_link_libraries(broker-puppet PRIVATE cheri-confine)
target_compile_options(broker-puppet PRIVATE -O0 -fno-sanitize=all)
target_link_options(broker-puppet PRIVATE -fno-sanitize=all)

# libouter.so needs libm, and finds libinner.so by $ORIGIN/../lib. It also names a missing folder.
add_library(broker-inner SHARED library.c)
add_library(broker-outer SHARED library.c)
target_compile_definitions(broker-outer PRIVATE OUTER)
target_link_libraries(broker-outer PRIVATE broker-inner m)
set_target_properties(broker-inner PROPERTIES OUTPUT_NAME inner)
set_target_properties(broker-outer PROPERTIES OUTPUT_NAME outer
  BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "/no/such/folder/lib;$ORIGIN;$ORIGIN/../lib")
foreach(library broker-inner broker-outer)
  target_compile_options(${library} PRIVATE -fno-sanitize=all)
  target_link_options(${library} PRIVATE -fno-sanitize=all)
endforeach()

add_unit_test(broker-tests
  SOURCES file_test.cpp guard_test.cpp life_test.cpp limit_test.cpp loading_test.cpp
    random_test.cpp socket_test.cpp
  LIBRARIES cheri-broker)
add_dependencies(broker-tests broker-puppet broker-outer cheri-jni-command)
target_include_directories(broker-tests PRIVATE "${PROJECT_SOURCE_DIR}/tests")
target_compile_definitions(broker-tests PRIVATE
  PROBE_CLASS="${PROJECT_BINARY_DIR}/tests/kernel/libprobe.so"
  COMMAND="$<TARGET_FILE:cheri-jni-command>"
  PUPPET="$<TARGET_FILE:broker-puppet>"
  INNER_LIBRARY="$<TARGET_FILE:broker-inner>"
  OUTER_LIBRARY="$<TARGET_FILE:broker-outer>")
set_target_properties(broker-tests PROPERTIES UNITY_BUILD ON)
set_tests_properties(broker-tests PROPERTIES FIXTURES_REQUIRED kernel-probe)
