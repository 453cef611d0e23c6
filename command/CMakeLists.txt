add_executable(cheri-jni-command doctor.cpp inspect.cpp main.cpp policy_check.cpp scan.cpp)
target_link_libraries(cheri-jni-command PRIVATE cheri-broker cheri-kernel)
target_compile_definitions(cheri-jni-command PRIVATE CHERI_JNI_VERSION="${PROJECT_VERSION}")
# After the system's headers, for which the sysroot has namesakes.
target_compile_options(cheri-jni-command PRIVATE "-idirafter${PROJECT_SOURCE_DIR}/sysroot/include")
set_target_properties(cheri-jni-command PROPERTIES
  OUTPUT_NAME cheri-jni RUNTIME_OUTPUT_DIRECTORY "${STAGE}/bin")
