# Compiles rules on system calls to seccomp filters, and checks each filter against its rules.
add_library(cheri-filter STATIC
  src/call_table.cpp
  src/check.cpp
  src/compile.cpp
  src/filter.cpp
  src/linux_calls.cpp
  src/listing.cpp
  src/merge.cpp)
target_include_directories(cheri-filter
  PUBLIC include
  PRIVATE "${PROJECT_SOURCE_DIR}/libcheri-jni/include")
target_link_libraries(cheri-filter PUBLIC cheri-policy)
# The broker looks up a helper's numbers here, so no switch on them may index a table.
target_compile_options(cheri-filter PRIVATE -ffunction-sections -fdata-sections -fno-jump-tables)
# Parsing the standard headers again for each file would be most of the build's time.
set_target_properties(cheri-filter PROPERTIES UNITY_BUILD ON)
