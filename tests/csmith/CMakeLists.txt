add_test(NAME csmith COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/compare.py" --programs 8
  --keep "${CMAKE_CURRENT_BINARY_DIR}")
set_tests_properties(csmith PROPERTIES ENVIRONMENT "STAGE=${STAGE}" TIMEOUT 600)
