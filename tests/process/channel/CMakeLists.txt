# The JNI suites test the rest of the channel, with real helpers.
add_unit_test(channel-tests SOURCES merge_test.cpp LIBRARIES cheri-channel)
target_include_directories(channel-tests PRIVATE "${PROJECT_SOURCE_DIR}/process/channel")
