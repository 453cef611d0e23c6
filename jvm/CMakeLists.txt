add_library(cheri-jni-runtime SHARED
  src/delegation/array_copy.cpp
  src/delegation/buffer_holds.cpp
  src/delegation/call.cpp
  src/delegation/call_stack.cpp
  src/delegation/charged_memory.cpp
  src/delegation/cleaners.cpp
  src/delegation/file_descriptors.cpp
  src/delegation/handles.cpp
  src/delegation/monitors.cpp
  src/delegation/off_heap.cpp
  src/delegation/own_thread.cpp
  src/delegation/pins.cpp
  src/delegation/reference.cpp
  src/delegation/segments.cpp
  src/entry/berth.cpp
  src/entry/bindings.cpp
  src/entry/bound_method.cpp
  src/entry/endings.cpp
  src/entry/initialisers.cpp
  src/entry/lease.cpp
  src/entry/lifecycle.cpp
  src/entry/native_memory.cpp
  src/entry/native_runtime.cpp
  src/entry/prebuilt.cpp
  src/entry/recent_owner.cpp
  src/entry/recovery.cpp
  src/entry/revoker.cpp
  src/entry/scopes.cpp
  src/entry/signature.cpp
  src/entry/standing_call.cpp
  src/gate/supervisor.cpp
  src/host/anchor.cpp
  src/host/bus_errors.cpp
  src/host/collector.cpp
  src/host/direct_memory.cpp
  src/host/hotspot.cpp
  src/host/hotspot_flags.cpp
  src/host/java_vm.cpp
  src/host/kept_resources.cpp
  src/host/lax_jvm.cpp
  src/host/libraries.cpp
  src/host/off_heap_arena.cpp
  src/host/reaper.cpp
  src/host/unicode.cpp
  src/jni/arrays.cpp
  src/jni/buffers.cpp
  src/jni/classes.cpp
  src/jni/exceptions.cpp
  src/jni/fields.cpp
  src/jni/functions.cpp
  src/jni/methods.cpp
  src/jni/references.cpp
  src/jni/strings.cpp
  src/jni/threads.cpp
  src/sandboxes/crowding.cpp
  src/sandboxes/errands.cpp
  src/sandboxes/instance.cpp
  src/sandboxes/loaded_class.cpp
  src/sandboxes/member_ids.cpp
  src/sandboxes/pressure.cpp
  src/sandboxes/quotas.cpp
  src/sandboxes/revoker_list.cpp
  src/types/catalog.cpp)
# As one unit the call path inlines across files, and the standard headers are parsed once.
set_target_properties(cheri-jni-runtime PROPERTIES
  OUTPUT_NAME cheri-jni
  LIBRARY_OUTPUT_DIRECTORY "${STAGE_LIB}"
  LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/exports.map"
  UNITY_BUILD ON
  UNITY_BUILD_BATCH_SIZE 0)
# The sysroot's jni.h serves the host too, but its other headers must not hide the host's own.
set(JNI_HEADERS "SHELL:-idirafter '${PROJECT_SOURCE_DIR}/sysroot/include'")
target_compile_options(cheri-jni-runtime PRIVATE "${JNI_HEADERS}" -flto)
target_include_directories(cheri-jni-runtime PRIVATE src)
target_link_libraries(cheri-jni-runtime PRIVATE cheri-kernel cheri-channel)
target_link_options(cheri-jni-runtime PRIVATE -flto -ffat-lto-objects
  -static-libstdc++
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map,--gc-sections,-z,defs,-z,nodelete")

# cheri-cc links every object in this folder into each sandbox class.
add_library(cheri-on-load OBJECT class/on_load.c)
target_compile_options(cheri-on-load PRIVATE "${JNI_HEADERS}")
add_custom_command(OUTPUT "${STAGE_LIB}/class/on_load.o"
  COMMAND "${CMAKE_COMMAND}" -E copy "$<TARGET_OBJECTS:cheri-on-load>" "${STAGE_LIB}/class/on_load.o"
  DEPENDS cheri-on-load "$<TARGET_OBJECTS:cheri-on-load>")
add_custom_target(cheri-class-stub ALL DEPENDS "${STAGE_LIB}/class/on_load.o")
add_dependencies(cheri-jni-runtime cheri-class-stub)
