set(probe "${CMAKE_CURRENT_BINARY_DIR}/libprobe.so")
add_test(NAME kernel-probe
  COMMAND "${STAGE}/bin/cheri-cc" -O2 -shared -o "${probe}" "${CMAKE_CURRENT_SOURCE_DIR}/probe.c")
set_tests_properties(kernel-probe PROPERTIES FIXTURES_SETUP kernel-probe)

add_unit_test(kernel-tests
  SOURCES descriptor_test.cpp host_test.cpp limit_test.cpp path_test.cpp policy_test.cpp
    random_calls_test.cpp socket_test.cpp supervision_test.cpp
  LIBRARIES cheri-kernel)
target_compile_definitions(kernel-tests PRIVATE PROBE_CLASS="${probe}")
set_target_properties(kernel-tests PROPERTIES UNITY_BUILD ON)

# ENOSYS, as before Linux 5.6, and EPERM, as in older containers.
foreach(error 38 1)
  add_test(NAME kernel-without-openat2-${error}
    COMMAND kernel-tests "--gtest_filter=Paths.*:Host.*")
  set_tests_properties(kernel-without-openat2-${error} PROPERTIES
    ENVIRONMENT CHERI_TEST_OPENAT2_ERROR=${error} FIXTURES_REQUIRED kernel-probe)
endforeach()

add_test(NAME kernel-command COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/command_test.sh"
  "${STAGE}" "${probe}" "${CMAKE_CURRENT_SOURCE_DIR}/example.policy")
set_tests_properties(kernel-tests kernel-command PROPERTIES FIXTURES_REQUIRED kernel-probe)

add_sandboxed_test(kernel-program SOURCES program.c ARGS word STATUS 7 OUTPUT "^done with word")
add_sandboxed_test(kernel-worker-fault SOURCES worker_fault.c STATUS 162
  OUTPUT "BOUNDS.*readTooMuch")

# For a long run: kernel-policy-fuzzer -max_total_time=600 -seed_inputs=tests/kernel/example.policy
set(parser endpoint policy properties rule text values)
list(TRANSFORM parser REPLACE ".+" "${PROJECT_SOURCE_DIR}/kernel/policy/\\0.cpp")
add_executable(kernel-policy-fuzzer policy_fuzzer.cpp ${parser})
target_include_directories(kernel-policy-fuzzer PRIVATE "${PROJECT_SOURCE_DIR}/kernel")
target_link_libraries(kernel-policy-fuzzer PRIVATE cheri-kernel)
set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_compile_options(kernel-policy-fuzzer PRIVATE -O0 ${sanitizers})
target_link_options(kernel-policy-fuzzer PRIVATE ${sanitizers})
set_target_properties(kernel-policy-fuzzer PROPERTIES UNITY_BUILD ON)
add_test(NAME kernel-policy-fuzzer COMMAND kernel-policy-fuzzer -seed=1 -runs=3000 -print_funcs=0
  "-seed_inputs=${CMAKE_CURRENT_SOURCE_DIR}/example.policy")
