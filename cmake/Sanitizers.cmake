# `make test-sanitizers` configures further build folders with this option. They build the runtime
# and its tests, and leave the compiler and the sandbox classes to the ordinary build.
set(SANITIZERS "" CACHE STRING "Build the host's code with these: address,undefined or thread")

if(SANITIZERS)
  # Sweeps read the real native stack, and a fault leaves functions without returning from them.
  add_compile_options(-O1 -gline-tables-only -fsanitize=${SANITIZERS} -fno-sanitize-recover=all
    -fsanitize-address-use-after-return=never -fno-sanitize-thread-func-entry-exit
    -Wno-unused-command-line-argument)
  # A tail call from a test's body would put two frames of the hand-built class side by side.
  add_compile_options(-fno-optimize-sibling-calls)
  add_compile_definitions(SANITIZED)
  add_link_options(-fsanitize=${SANITIZERS})
endif()

# ThreadSanitizer takes every `clone` for a fork, and crashes. It leaves glibc's other name alone.
if(SANITIZERS STREQUAL thread)
  add_compile_definitions(clone=__clone)
endif()
