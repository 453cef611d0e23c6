set(probe "${CMAKE_CURRENT_BINARY_DIR}/libprobe.so")
add_test(NAME kernel-probe
  COMMAND "${STAGE}/bin/cheri-cc" -O2 -shared -o "${probe}" "${CMAKE_CURRENT_SOURCE_DIR}/probe.c")
set_tests_properties(kernel-probe PROPERTIES FIXTURES_SETUP kernel-probe)

add_unit_test(kernel-tests
  SOURCES describe_test.cpp event_test.cpp file_descriptor_test.cpp host_test.cpp limit_test.cpp
    message_test.cpp path_test.cpp random_calls_test.cpp socket_test.cpp supervision_test.cpp
    transfer_test.cpp
  LIBRARIES cheri-kernel)
target_compile_definitions(kernel-tests PRIVATE PROBE_CLASS="${probe}")
set_target_properties(kernel-tests PROPERTIES UNITY_BUILD ON)
set_tests_properties(kernel-tests PROPERTIES
  ENVIRONMENT "TSAN_OPTIONS=suppressions='${CMAKE_CURRENT_SOURCE_DIR}/thread_sanitizer.supp'")

# ENOSYS, as before Linux 5.6, and EPERM, as in older containers.
foreach(error 38 1)
  add_test(NAME kernel-without-openat2-${error}
    COMMAND kernel-tests "--gtest_filter=Paths.*:Host.*")
  set_tests_properties(kernel-without-openat2-${error} PROPERTIES
    ENVIRONMENT CHERI_TEST_OPENAT2_ERROR=${error} FIXTURES_REQUIRED kernel-probe)
endforeach()

add_test(NAME kernel-command COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/command_test.sh"
  "${STAGE}" "${probe}" "${PROJECT_SOURCE_DIR}/tests/policy/example.policy")
set_tests_properties(kernel-tests kernel-command PROPERTIES FIXTURES_REQUIRED kernel-probe)

add_sandboxed_test(kernel-program SOURCES program.c ARGS word STATUS 7 OUTPUT "^done with word")
add_sandboxed_test(kernel-worker-fault SOURCES worker_fault.c STATUS 162
  OUTPUT "BOUNDS.*readTooMuch")
