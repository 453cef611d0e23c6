find_program(LLVM_CONFIG NAMES llvm-config-22 llvm-config REQUIRED)
foreach(query includedir libdir bindir)
  execute_process(COMMAND "${LLVM_CONFIG}" --${query} OUTPUT_VARIABLE llvm_${query}
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endforeach()
find_library(LLVM_LIBRARY LLVM-22 HINTS "${llvm_libdir}" REQUIRED)

add_library(cheri-llvm INTERFACE)
target_include_directories(cheri-llvm SYSTEM INTERFACE "${llvm_includedir}")
target_include_directories(cheri-llvm INTERFACE . "${PROJECT_SOURCE_DIR}/libcheri-jni/include")
# Nearly all of the compiler's time is spent inside LLVM, so optimising it harder buys nothing.
target_compile_options(cheri-llvm INTERFACE -fno-exceptions -O1)
target_link_libraries(cheri-llvm INTERFACE "${LLVM_LIBRARY}")

# Objects depend on this half alone, so the sysroot is not rebuilt when the other half changes.
add_library(cheri-frontend STATIC
  frontend/allow_lists.cpp
  frontend/coroutines.cpp
  frontend/frontend.cpp
  frontend/inline_assembly.cpp
  frontend/math_calls.cpp
  frontend/member_marks.cpp
  frontend/object_file.cpp
  frontend/vector_accesses.cpp
  support/refusals.cpp)
target_link_libraries(cheri-frontend PUBLIC cheri-llvm)
target_precompile_headers(cheri-frontend PRIVATE
  <llvm/IR/IRBuilder.h> <llvm/IR/IntrinsicInst.h> <llvm/IR/Module.h> <llvm/IR/PassManager.h>
  <llvm/Analysis/LoopInfo.h> <llvm/IR/Dominators.h>)

# Clang supplies its symbols when it loads this.
add_library(cheri-clang-plugin MODULE clang_plugin/member_notes.cpp)
target_link_libraries(cheri-clang-plugin PRIVATE cheri-llvm)
target_compile_options(cheri-clang-plugin PRIVATE -fno-rtti)
set_target_properties(cheri-clang-plugin PROPERTIES PREFIX "" OUTPUT_NAME clang-plugin
                      LIBRARY_OUTPUT_DIRECTORY "${STAGE}/lib/cheri-jni")

add_library(cheri-verifier STATIC
  verifier/accesses.cpp
  verifier/bits.cpp
  verifier/calls.cpp
  verifier/coverage.cpp
  verifier/facts.cpp
  verifier/program.cpp
  verifier/prover.cpp
  verifier/reading.cpp
  verifier/tag_origins.cpp
  verifier/terms.cpp
  verifier/verifier.cpp)
target_link_libraries(cheri-verifier PUBLIC cheri-llvm)
target_precompile_headers(cheri-verifier REUSE_FROM cheri-frontend)

add_executable(cheri-cc
  backend/cached_bounds.cpp
  backend/check_assembly.cpp
  backend/closed_world.cpp
  backend/code_generation.cpp
  backend/division.cpp
  backend/frames.cpp
  backend/optimiser.cpp
  backend/parts.cpp
  backend/pipeline.cpp
  backend/restored_checks.cpp
  backend/tag_assembly.cpp
  backend/tag_hoisting.cpp
  backend/verification.cpp
  capabilities/accesses.cpp
  capabilities/bounds_checks.cpp
  capabilities/check_plan.cpp
  capabilities/frame.cpp
  capabilities/function_instrumenter.cpp
  capabilities/function_table.cpp
  capabilities/globals.cpp
  capabilities/instrument.cpp
  capabilities/loop_range.cpp
  capabilities/loop_versioning.cpp
  capabilities/machine_builder.cpp
  capabilities/provenance.cpp
  capabilities/shadow_writes.cpp
  capabilities/signature.cpp
  capabilities/tag_flow.cpp
  capabilities/tags.cpp
  driver/command_line.cpp
  driver/container.cpp
  driver/inputs.cpp
  driver/link.cpp
  driver/linker_flags.cpp
  driver/main.cpp
  driver/merger.cpp
  driver/speculation_request.cpp
  driver/symbol_table.cpp
  driver/toolchain.cpp
  hardening/concealment.cpp
  hardening/instruction_sets.cpp
  hardening/undefined_behaviour.cpp
  hardening/whole_words.cpp
  lowering/arguments.cpp
  lowering/computed_goto.cpp
  lowering/constructors.cpp
  lowering/in_place_arrays.cpp
  lowering/jni_calls.cpp
  lowering/member_bounds.cpp
  lowering/normalise.cpp
  lowering/set_jump.cpp
  lowering/unwinding.cpp
  lowering/waiting.cpp
  support/builtins.cpp)
target_link_libraries(cheri-cc PRIVATE cheri-frontend cheri-verifier)
add_dependencies(cheri-cc cheri-clang-plugin)
target_precompile_headers(cheri-cc REUSE_FROM cheri-frontend)
set_source_files_properties(driver/link.cpp driver/main.cpp driver/toolchain.cpp
  PROPERTIES COMPILE_DEFINITIONS
  "CHERI_VERSION=\"${PROJECT_VERSION}\";CHERI_LLVM_TOOLS=\"${llvm_bindir}\"")
set_target_properties(cheri-cc PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${STAGE}/bin"
                      POSITION_INDEPENDENT_CODE OFF)
target_compile_options(cheri-cc PRIVATE -fPIC)
add_custom_command(TARGET cheri-cc POST_BUILD
  COMMAND "${CMAKE_COMMAND}" -E create_symlink cheri-cc "${STAGE}/bin/cheri-c++")
