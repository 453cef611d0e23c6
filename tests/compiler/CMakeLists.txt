file(GLOB suites CONFIGURE_DEPENDS test_*.py)
foreach(suite ${suites})
  cmake_path(GET suite STEM name)
  add_test(NAME compiler_${name} COMMAND as-if-unaffected python3 -B -m unittest ${name}
           WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  set_tests_properties(compiler_${name} PROPERTIES TIMEOUT 600
                       ENVIRONMENT "STAGE=${STAGE};VERIFY_IR=$<TARGET_FILE:verify-ir>")
endforeach()

add_executable(as-if-unaffected as_if_unaffected.c)

add_executable(verify-ir verify_ir.cpp)
target_link_libraries(verify-ir PRIVATE cheri-verifier)

add_unit_test(compiler_division_test SOURCES division_test.cpp
              LIBRARIES "$<FILTER:$<TARGET_OBJECTS:cheri-cc>,EXCLUDE,/driver/>" cheri-frontend
                        cheri-verifier)
