# Runs a prebuilt library in a confined process. docs/internals/process.md describes the parts.
add_subdirectory(filter)
add_subdirectory(broker)
add_subdirectory(channel)
add_subdirectory(helper)
