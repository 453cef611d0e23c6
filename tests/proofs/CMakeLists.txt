file(GLOB suites CONFIGURE_DEPENDS test_*.py)
foreach(suite ${suites})
  cmake_path(GET suite STEM name)
  add_test(NAME proof_${name} COMMAND "${PROJECT_SOURCE_DIR}/tools/python.sh" -B -m unittest ${name}
           WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  set_tests_properties(proof_${name} PROPERTIES TIMEOUT 600
    ENVIRONMENT "STAGE=${STAGE};FILTER_PROBE=${PROJECT_BINARY_DIR}/tests/process/filter/filter-probe")
endforeach()
