# The capability machine. It knows nothing of Java or of system calls.
set(sources
  src/arch/x86_64/entry_stub.cpp
  src/arch/x86_64/registers.cpp
  src/capability/address_space.cpp
  src/capability/annex_shadow.cpp
  src/capability/annexes.cpp
  src/capability/descriptor_pool.cpp
  src/capability/shadow.cpp
  src/capability/stale_addresses.cpp
  src/delegation/laggards.cpp
  src/delegation/occupancy.cpp
  src/delegation/private_memory.cpp
  src/delegation/private_seals.cpp
  src/delegation/shared_capabilities.cpp
  src/delegation/tripwires.cpp
  src/entry/allocation.cpp
  src/entry/annex_tags.cpp
  src/entry/capabilities.cpp
  src/entry/context_functions.cpp
  src/entry/derivation.cpp
  src/entry/host_services.cpp
  src/entry/standing_visit.cpp
  src/entry/tag_copy.cpp
  src/entry/visit.cpp
  src/fault/aftermath.cpp
  src/fault/backtrace.cpp
  src/fault/diagnosis.cpp
  src/fault/fault.cpp
  src/fault/orphan_search.cpp
  src/fault/run.cpp
  src/fault/signals.cpp
  src/fault/stops.cpp
  src/heap/block_loans.cpp
  src/heap/heap.cpp
  src/heap/file_view.cpp
  src/heap/mapping_loan.cpp
  src/heap/mappings.cpp
  src/heap/pages.cpp
  src/platform/biased_exchange.cpp
  src/platform/elf_note.cpp
  src/platform/host_thread.cpp
  src/platform/membarrier.cpp
  src/platform/store_bypass.cpp
  src/platform/watchdog.cpp
  src/platform/write_watch.cpp
  src/sandbox/inspection.cpp
  src/sandbox/look_up.cpp
  src/sandbox/pin_readers.cpp
  src/sandbox/retirement.cpp
  src/sandbox/sandbox.cpp
  src/sandbox/sandbox_class.cpp
  src/sandbox/seat.cpp
  src/sandbox/snapshot.cpp
  src/sandbox/sweep.cpp
  src/sandbox/tag_scan.cpp
)

add_library(cheri-machine STATIC ${sources})
target_include_directories(cheri-machine PUBLIC include src/arch/x86_64/include PRIVATE src)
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
