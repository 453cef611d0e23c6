# The names of Linux's system calls, for rules and messages, come from its own header.
find_file(SYSTEM_CALL_HEADER asm/unistd_64.h REQUIRED)
file(STRINGS "${SYSTEM_CALL_HEADER}" calls REGEX "^#define __NR_")
list(TRANSFORM calls REPLACE "^#define __NR_([a-z0-9_]+).*" "CALL(\\1)\n")
list(JOIN calls "" calls)
file(CONFIGURE OUTPUT generated/call_names.inc CONTENT "${calls}")

add_library(cheri-kernel STATIC
  calls/clock_calls.cpp
  calls/control_calls.cpp
  calls/event_calls.cpp
  calls/file_descriptor_calls.cpp
  calls/folder_calls.cpp
  calls/memory_calls.cpp
  calls/message_calls.cpp
  calls/option_calls.cpp
  calls/path_calls.cpp
  calls/poll_calls.cpp
  calls/process_calls.cpp
  calls/socket_calls.cpp
  calls/thread_calls.cpp
  calls/transfer_calls.cpp
  gate/addresses.cpp
  gate/authority.cpp
  gate/bare_thread.cpp
  gate/buffers.cpp
  gate/caller.cpp
  gate/describe.cpp
  gate/file_descriptor_table.cpp
  gate/file_grants.cpp
  gate/file_mask.cpp
  gate/futex_table.cpp
  gate/gate.cpp
  gate/host_files.cpp
  gate/host_locks.cpp
  gate/lock_owners.cpp
  gate/messages.cpp
  gate/paths.cpp
  gate/plain_open.cpp
  gate/proc_files.cpp
  gate/remote.cpp
  gate/remote_paths.cpp
  gate/rules.cpp
  gate/socket_wait.cpp
  gate/stale_numbers.cpp
  gate/table.cpp)
target_include_directories(cheri-kernel
  PUBLIC include
  PRIVATE . "${CMAKE_CURRENT_BINARY_DIR}/generated")
target_link_libraries(cheri-kernel PUBLIC cheri-machine cheri-policy)
# A switch on a sandbox's number must not index a table after a mispredicted range check.
target_compile_options(cheri-kernel PRIVATE -fno-jump-tables)
# Parsing these again for each file would be most of the build's time.
target_precompile_headers(cheri-kernel PRIVATE
  <algorithm> <chrono> <filesystem> <functional> <map> <memory> <mutex> <set> <vector>)

add_library(cheri-program STATIC program/main.cpp)
target_link_libraries(cheri-program PRIVATE cheri-kernel)

# cheri-cc links every archive in this folder into each program.
set_target_properties(cheri-program cheri-kernel cheri-machine PROPERTIES
  ARCHIVE_OUTPUT_DIRECTORY "${STAGE_LIB}/program")
