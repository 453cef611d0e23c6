# The capability machine. It knows nothing of Java or of system calls.
set(sources
  src/aftermath.cpp
  src/allocation.cpp
  src/backtrace.cpp
  src/biased_exchange.cpp
  src/call.cpp
  src/capability.cpp
  src/context_functions.cpp
  src/derivation.cpp
  src/descriptor_pool.cpp
  src/diagnosis.cpp
  src/elf_note.cpp
  src/fault.cpp
  src/grants.cpp
  src/heap.cpp
  src/host_thread.cpp
  src/inspection.cpp
  src/laggards.cpp
  src/look_up.cpp
  src/mapping_loan.cpp
  src/mappings.cpp
  src/membarrier.cpp
  src/occupancy.cpp
  src/orphans.cpp
  src/pages.cpp
  src/pin_readers.cpp
  src/private_memory.cpp
  src/private_seals.cpp
  src/reservation.cpp
  src/retirement.cpp
  src/sandbox.cpp
  src/sandbox_class.cpp
  src/shadow.cpp
  src/signals.cpp
  src/snapshot.cpp
  src/stale_addresses.cpp
  src/store_bypass.cpp
  src/sweep.cpp
  src/tag_copy.cpp
  src/thread_state.cpp
  src/tripwires.cpp
  src/trusted_stack.cpp
  src/watchdog.cpp
)

add_library(cheri-machine STATIC ${sources})
target_include_directories(cheri-machine PUBLIC include)
# One translation unit lets the entry and allocation paths be inlined across files.
set_target_properties(cheri-machine PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
# Programs link its machine code. The JVM runtime links its bitcode, and inlines across the seam.
target_compile_options(cheri-machine PRIVATE -flto -ffat-lto-objects)
# A link then leaves out what it does not use.
target_compile_options(cheri-machine PUBLIC -ffunction-sections -fdata-sections)
# A switch on a sandbox's number must not index a table after a mispredicted range check.
target_compile_options(cheri-machine PRIVATE -fno-jump-tables)
# Its signal handlers and its watchdog thread must not outlive their code.
target_link_options(cheri-machine INTERFACE LINKER:-z,nodelete)
