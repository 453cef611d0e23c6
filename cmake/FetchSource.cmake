# fetch_source(NAME VARIABLE)
# Sets VARIABLE to the folder of the third-party source NAME, which tools/sources.lock pins.
function(fetch_source name variable)
  set(tools "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../tools")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${tools}/sources.lock")
  execute_process(COMMAND "${tools}/fetch.py" ${name}
    OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(${variable} "${folder}" PARENT_SCOPE)
endfunction()
