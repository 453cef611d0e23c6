set(flags -g -D_GNU_SOURCE -Wall -Wextra -Wno-atomic-alignment -Werror)

add_sandboxed_test(sysroot.libc FLAGS ${flags}
  SOURCES check.c conversions_test.c glibc_test.c stdlib_test.c strings_test.c system_test.c
    threads_test.c)
add_sandboxed_test(sysroot.libcxx FLAGS ${flags} -std=c++20
  -x c++ "${CMAKE_CURRENT_SOURCE_DIR}/check.c"
  SOURCES cxx_test.cpp OUTPUT "written by \"cout\"")
add_sandboxed_test(sysroot.idioms FLAGS ${flags} SOURCES idioms.c)
add_sandboxed_test(sysroot.large_mapping FLAGS ${flags} SOURCES large_mapping.c)
add_sandboxed_test(sysroot.large_mapping_hardened FLAGS ${flags} -fspectre SOURCES large_mapping.c)
add_sandboxed_test(sysroot.endings FLAGS ${flags} SOURCES endings.c
  STATUS 3 OUTPUT "^atexit, destructor$")
add_sandboxed_test(sysroot.cxx_endings FLAGS ${flags} SOURCES cxx_endings.cpp
  OUTPUT "^static destroyed")

add_test(NAME sysroot.in_class COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/in_class.sh" "${STAGE}")
set_tests_properties(sysroot.in_class PROPERTIES TIMEOUT 600
  PASS_REGULAR_EXPRESSION "\\[printed 1]\\[unwound]\\[done]")

# Runs the program that the test sysroot.SUITE built again, with the argument CASE.
function(add_case suite case status output)
  set_tests_properties(sysroot.${suite} PROPERTIES FIXTURES_SETUP sysroot.${suite})
  add_test(NAME sysroot.${suite}.${case}
    COMMAND sh -c "./program ${case} 2>&1; echo \"status $?\""
    WORKING_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/sysroot.${suite}.run")
  set_tests_properties(sysroot.${suite}.${case} PROPERTIES FIXTURES_REQUIRED sysroot.${suite}
    PASS_REGULAR_EXPRESSION "${output}.*status ${status}\n" TIMEOUT 60)
endfunction()

add_case(idioms wordReadPastEnd 162 BOUNDS)
add_case(idioms shortAllocation 162 BOUNDS)
add_case(idioms unterminatedString 162 BOUNDS)
add_case(idioms overstatedBuffer 162 BOUNDS)
add_case(idioms offsetBetweenObjects 162 BOUNDS)
add_case(idioms missingArgument 162 BOUNDS)
add_case(idioms rebaseAfterRealloc 162 REVOKED)
add_case(idioms readAfterFree 162 REVOKED)
add_case(idioms escapedLocal 162 REVOKED)
add_case(idioms bytewiseCopy 162 TAG)
add_case(idioms pointerThroughPipe 162 TAG)
add_case(idioms writeToLiteral 162 PERMISSION)
add_case(idioms wrongFunctionType 162 SEAL)

add_case(large_mapping freed 162 REVOKED)
add_case(large_mapping remapped 162 TAG)

add_case(endings abort 162 "ABORT.*abort\\(\\) was called")
add_case(endings assert 162 "ABORT.*assertion failed in main at .*endings.c:[0-9]+: strcmp")
add_case(endings raise 162 "ABORT.*no handler: Terminated")
add_case(endings pthread_exit 0 "the first, then the last thread, atexit, destructor")
foreach(scan memchr memrchr memcmp strcmp strcasecmp strcspn strlen)
  add_case(endings ${scan} 162 "BOUNDS.*1 byte.* 0 bytes past the end")
endforeach()
foreach(overflow strcpy sprintf)
  add_case(endings ${overflow} 162 BOUNDS)
endforeach()

add_case(cxx_endings uncaught 162 "ABORT.*uncaught exception of type .*runtime_error: boom")
add_case(cxx_endings noexcept 162 "ABORT.*runtime_error: boom")
add_case(cxx_endings recursive 162 "ABORT.*needs that variable")
