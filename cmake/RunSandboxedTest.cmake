# The body of a test made by add_sandboxed_test.
cmake_minimum_required(VERSION 3.25)

file(REMOVE_RECURSE "${FOLDER}")
file(MAKE_DIRECTORY "${FOLDER}")
execute_process(COMMAND ${COMPILE} -o program
  WORKING_DIRECTORY "${FOLDER}" COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND "${FOLDER}/program" ${ARGS}
  WORKING_DIRECTORY "${FOLDER}" RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output)
message("${output}")

if(STATUS STREQUAL "")
  set(STATUS 0)
endif()
if(NOT status STREQUAL STATUS)
  message(FATAL_ERROR "The program ended with ${status}, not ${STATUS}")
endif()
if(NOT OUTPUT STREQUAL "" AND NOT output MATCHES "${OUTPUT}")
  message(FATAL_ERROR "The program's output does not match: ${OUTPUT}")
endif()
