# The program that a prebuilt library runs in. It is not trusted.
add_executable(cheri-jni-helper
  array_copy.cpp
  arrays.cpp
  buffers.cpp
  calls.cpp
  changes.cpp
  frames.cpp
  functions.cpp
  heap.cpp
  interruptions.cpp
  jni_table.cpp
  known_arrays.cpp
  lane.cpp
  lending.cpp
  locks.cpp
  main.cpp
  malloc.cpp
  mapped_files.cpp
  parting.cpp
  regions.cpp
  runs.cpp
  setup.cpp
  signals.cpp
  strings.cpp
  system_call_trap.cpp
  temporary.cpp
  thread_end.cpp
  unsettled.cpp
  window.cpp)
set_target_properties(cheri-jni-helper PROPERTIES
  C_STANDARD 17
  LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/exports.map"
  UNITY_BUILD ON
  UNITY_BUILD_BATCH_SIZE 0)
target_include_directories(cheri-jni-helper PRIVATE "${PROJECT_SOURCE_DIR}/libcheri-jni/include")
target_link_libraries(cheri-jni-helper PRIVATE cheri-wire cheri-confine)
# It has a `malloc` of its own, and fixed addresses that the sanitizers would want.
target_compile_options(cheri-jni-helper PRIVATE
  -fno-sanitize=all -fno-builtin-malloc -ffunction-sections -fdata-sections -U_FORTIFY_SOURCE)
target_link_options(cheri-jni-helper PRIVATE -fno-sanitize=all -static-libstdc++ -rdynamic -s
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map,--undefined-version,--gc-sections,-z,now")
