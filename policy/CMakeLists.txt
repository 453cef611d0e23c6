# Policy files: reading, explaining and learning them. It knows nothing of what enforces them.
add_library(cheri-policy STATIC
  src/defaults.cpp
  src/endpoint.cpp
  src/explain.cpp
  src/learner.cpp
  src/policy.cpp
  src/properties.cpp
  src/rule.cpp
  src/text.cpp
  src/values.cpp)
# Of the machine it needs only two headers, for formatting and for UTF-8.
target_include_directories(cheri-policy
  PUBLIC include
  PRIVATE "${PROJECT_SOURCE_DIR}/libcheri-jni/include")
# A link leaves out what it does not use, and rules test a sandbox's numbers, as the gate does.
target_compile_options(cheri-policy PRIVATE -ffunction-sections -fdata-sections -fno-jump-tables)
# Parsing the standard headers again for each file would be most of the build's time.
target_precompile_headers(cheri-policy PRIVATE <algorithm> <chrono> <filesystem> <map> <vector>)
# cheri-cc links every archive in this folder into each program.
set_target_properties(cheri-policy PROPERTIES ARCHIVE_OUTPUT_DIRECTORY "${STAGE_LIB}/program")
