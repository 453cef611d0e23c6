add_unit_test(machine-test LIBRARIES cheri-machine SOURCES
  class_test.cpp
  derivation_test.cpp
  fault_test.cpp
  gradual_sweep_test.cpp
  guest.cpp
  heap_test.cpp
  mapping_limit_test.cpp
  mapping_test.cpp
  per_thread_test.cpp
  race_test.cpp
  revocation_test.cpp
  scope_test.cpp
  speculation_test.cpp
  standing_visit_test.cpp
  thread_test.cpp
  visit_test.cpp)
target_include_directories(machine-test PRIVATE ${PROJECT_SOURCE_DIR}/libcheri-jni/src)
set_target_properties(machine-test PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

add_executable(without-membarrier without_membarrier.c)
add_test(NAME machine-without-membarrier COMMAND without-membarrier $<TARGET_FILE:machine-test>
  --gtest_brief=1
  "--gtest_filter=GradualSweep.*:Races.*:Revocation.*:Threads.*:Visits.*:YoungSweep.*")
set_tests_properties(machine-without-membarrier PROPERTIES TIMEOUT 600)

add_sandboxed_test(machine-intrinsics SOURCES intrinsics.c OUTPUT passed)
add_sandboxed_test(machine-intrinsics-dead-local SOURCES intrinsics.c ARGS dead
  STATUS 162 OUTPUT "REVOKED fault")
