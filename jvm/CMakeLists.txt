add_library(cheri-jni-runtime SHARED
  src/anchor.cpp
  src/array_copy.cpp
  src/bindings.cpp
  src/bound_method.cpp
  src/buffer_holds.cpp
  src/bus_errors.cpp
  src/call.cpp
  src/catalog.cpp
  src/charged_memory.cpp
  src/cleaners.cpp
  src/collector.cpp
  src/crowding.cpp
  src/endings.cpp
  src/entry_stubs.cpp
  src/errands.cpp
  src/functions.cpp
  src/initialisers.cpp
  src/instance.cpp
  src/java_vm.cpp
  src/jni_arrays.cpp
  src/jni_buffers.cpp
  src/jni_classes.cpp
  src/jni_exceptions.cpp
  src/jni_fields.cpp
  src/jni_methods.cpp
  src/jni_references.cpp
  src/jni_strings.cpp
  src/jni_threads.cpp
  src/kept_resources.cpp
  src/library.cpp
  src/lifecycle.cpp
  src/monitors.cpp
  src/native_runtime.cpp
  src/pins.cpp
  src/quotas.cpp
  src/reaper.cpp
  src/recovery.cpp
  src/reference.cpp
  src/revoker.cpp
  src/scopes.cpp
  src/segments.cpp
  src/supervisor.cpp
  src/thread_state.cpp
  src/unicode.cpp
  src/worker.cpp)
# As one unit the call path inlines across files, and the standard headers are parsed once.
set_target_properties(cheri-jni-runtime PROPERTIES
  OUTPUT_NAME cheri-jni
  LIBRARY_OUTPUT_DIRECTORY "${STAGE_LIB}"
  LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/exports.map"
  UNITY_BUILD ON
  UNITY_BUILD_BATCH_SIZE 0)
# The sysroot's jni.h serves the host too, but its other headers must not hide the host's own.
set(JNI_HEADERS "SHELL:-idirafter '${PROJECT_SOURCE_DIR}/sysroot/include'")
target_compile_options(cheri-jni-runtime PRIVATE "${JNI_HEADERS}" -flto -mtls-dialect=gnu2)
target_link_libraries(cheri-jni-runtime PRIVATE cheri-kernel)
target_link_options(cheri-jni-runtime PRIVATE -flto -ffat-lto-objects -mtls-dialect=gnu2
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
