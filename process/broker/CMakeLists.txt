# Starts and confines a helper, and makes the system calls that it may not make itself.

# This part runs in the helper, before any of a library's code does.
add_library(cheri-confine STATIC confine/confine.cpp confine/landlock.cpp confine/porter.cpp)
target_include_directories(cheri-confine
  PUBLIC include
  PRIVATE . "${PROJECT_SOURCE_DIR}/libcheri-jni/src/arch/x86_64/include")
target_compile_options(cheri-confine PRIVATE -fno-exceptions -fno-rtti -fno-sanitize=all)

add_library(cheri-broker STATIC
  src/broker_call.cpp
  src/child.cpp
  src/child_state.cpp
  src/copied_calls.cpp
  src/defaults.cpp
  src/exemptions.cpp
  src/handlers.cpp
  src/listener.cpp
  src/numbering.cpp
  src/porter.cpp
  src/proc_folder.cpp
  src/quotas.cpp
  src/relay.cpp
  src/requirements.cpp
  src/run_path.cpp
  src/sending_calls.cpp
  src/spawn.cpp)
target_include_directories(cheri-broker PUBLIC include PRIVATE .)
target_link_libraries(cheri-broker PUBLIC cheri-kernel cheri-filter)
# A switch on a helper's number must not index a table after a mispredicted range check.
target_compile_options(cheri-broker PRIVATE -fno-jump-tables)
# Parsing the standard headers for each file would be most of the build's time.
set_target_properties(cheri-broker PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
