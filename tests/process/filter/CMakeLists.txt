add_unit_test(filter-tests
  SOURCES check_test.cpp kernel_test.cpp merge_test.cpp widths_test.cpp
  LIBRARIES cheri-filter cheri-kernel)
target_include_directories(filter-tests PRIVATE
  "${PROJECT_SOURCE_DIR}/process/filter/src" "${PROJECT_SOURCE_DIR}/kernel")
set_target_properties(filter-tests PROPERTIES UNITY_BUILD ON)

# tests/proofs/test_filters.py runs this.
add_executable(filter-probe probe.cpp)
target_link_libraries(filter-probe PRIVATE cheri-filter)
target_include_directories(filter-probe PRIVATE "${PROJECT_SOURCE_DIR}/process/filter/src")
target_compile_options(filter-probe PRIVATE -O0)
