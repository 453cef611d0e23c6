add_unit_test(policy-tests SOURCES defaults_test.cpp policy_test.cpp LIBRARIES cheri-policy)

# For a long run: policy-fuzzer -max_total_time=600 -seed_inputs=tests/policy/example.policy
set(parser endpoint policy properties rule text values)
list(TRANSFORM parser REPLACE ".+" "${PROJECT_SOURCE_DIR}/policy/src/\\0.cpp")
add_executable(policy-fuzzer policy_fuzzer.cpp ${parser})
target_include_directories(policy-fuzzer PRIVATE
  "$<TARGET_PROPERTY:cheri-policy,INCLUDE_DIRECTORIES>")
set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_compile_options(policy-fuzzer PRIVATE -O0 ${sanitizers})
target_link_options(policy-fuzzer PRIVATE ${sanitizers})
set_target_properties(policy-fuzzer PROPERTIES UNITY_BUILD ON)
add_test(NAME policy-fuzzer COMMAND policy-fuzzer -seed=1 -runs=3000 -print_funcs=0
  "-seed_inputs=${CMAKE_CURRENT_SOURCE_DIR}/example.policy")
