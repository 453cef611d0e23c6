# The JVM's end of the channel to a helper. It is trusted.

# What both ends compile. The sysroot's jni.h must not hide the host's own headers.
add_library(cheri-wire INTERFACE)
target_include_directories(cheri-wire INTERFACE include
  "${PROJECT_SOURCE_DIR}/libcheri-jni/src/arch/x86_64/include")
target_compile_options(cheri-wire INTERFACE "SHELL:-idirafter '${PROJECT_SOURCE_DIR}/sysroot/include'")

set(helper "${CMAKE_CURRENT_BINARY_DIR}/../helper/cheri-jni-helper")
set_source_files_properties(embedded_helper.S PROPERTIES
  COMPILE_DEFINITIONS "HELPER_PROGRAM=\"${helper}\""
  OBJECT_DEPENDS "${helper}")

add_library(cheri-channel STATIC
  conversation.cpp
  embedded_helper.S
  file_views.cpp
  helper.cpp
  keeper.cpp
  lane.cpp
  library.cpp
  loans.cpp
  memory_file.cpp
  memory_requests.cpp
  merge.cpp
  off_heap_watches.cpp
  open_buffers.cpp
  report.cpp
  requests.cpp
  shared_memory.cpp
  target.cpp)
set_target_properties(cheri-channel PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
add_dependencies(cheri-channel cheri-jni-helper)
target_link_libraries(cheri-channel PUBLIC cheri-wire cheri-kernel cheri-broker)
# A switch on a helper's number must not index a table after a mispredicted range check.
target_compile_options(cheri-channel PRIVATE -fno-jump-tables)
