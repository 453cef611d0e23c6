set(MACHINE_SANITIZERS "" CACHE STRING
  "Run the machine's tests under these sanitizers: address,undefined or thread")

set(machine cheri-machine)
if(MACHINE_SANITIZERS)
  set(machine cheri-machine-sanitized)
  get_target_property(sources cheri-machine SOURCES)
  list(TRANSFORM sources PREPEND "${PROJECT_SOURCE_DIR}/libcheri-jni/")
  add_library(${machine} STATIC ${sources})
  set_target_properties(${machine} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_include_directories(${machine} PUBLIC
    "$<TARGET_PROPERTY:cheri-machine,INCLUDE_DIRECTORIES>")
  # Sweeps read the real native stack, and a fault leaves functions without returning from them.
  target_compile_options(${machine} PUBLIC -O1 -g -fsanitize=${MACHINE_SANITIZERS}
    -fno-sanitize-recover=all -fsanitize-address-use-after-return=never
    -fno-sanitize-thread-func-entry-exit -Wno-unused-command-line-argument)
  # A tail call from a test's body would put two frames of the hand-built class side by side.
  target_compile_options(${machine} PUBLIC -fno-optimize-sibling-calls)
  target_compile_definitions(${machine} PUBLIC SANITIZED)
  target_link_options(${machine} PUBLIC -fsanitize=${MACHINE_SANITIZERS})
endif()

add_unit_test(machine-test LIBRARIES ${machine} SOURCES
  class_test.cpp
  derivation_test.cpp
  fault_test.cpp
  guest.cpp
  heap_test.cpp
  mapping_limit_test.cpp
  mapping_test.cpp
  per_thread_test.cpp
  race_test.cpp
  revocation_test.cpp
  scope_test.cpp
  speculation_test.cpp
  thread_test.cpp
  visit_test.cpp)
set_target_properties(machine-test PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

# Only with membarrier can anything be let go past a thread that never calls out.
add_executable(without-membarrier without_membarrier.c)
add_test(NAME machine-without-membarrier COMMAND without-membarrier $<TARGET_FILE:machine-test>
  --gtest_brief=1 "--gtest_filter=Races.*:Revocation.*:Threads.*:Visits.*-*NeverCallsOut*")
set_tests_properties(machine-without-membarrier PROPERTIES TIMEOUT 600)

add_sandboxed_test(machine-intrinsics SOURCES intrinsics.c OUTPUT passed)
add_sandboxed_test(machine-intrinsics-dead-local SOURCES intrinsics.c ARGS dead
  STATUS 162 OUTPUT "REVOKED fault")
