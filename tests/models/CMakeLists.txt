# Spin models of the machine's concurrent protocols. They assume sequential consistency.
find_program(SPIN spin)

function(add_model name)
  add_test(NAME model-${name} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/check.sh"
    "${CMAKE_C_COMPILER}" "${CMAKE_CURRENT_SOURCE_DIR}/${name}.pml" ${ARGN})
  if(NOT SPIN)
    set_tests_properties(model-${name} PROPERTIES DISABLED ON)
  endif()
endfunction()

add_model(release GRACE ORDER BORROWERS)
add_model(sweep CLAIM REGISTERS DRAIN)
add_model(stop ENTRY REPEAT PLACE)
