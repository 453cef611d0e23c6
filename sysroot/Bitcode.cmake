# cheri_bitcode(VARIABLE NAME name [LINT] SOURCES file... [FLAGS flag...] [DEPENDS file...])
# Compiles SOURCES with cheri-cc, or with cheri-c++ if they end in .cpp, and appends the objects to
# VARIABLE. NAME is their folder, so no two of SOURCES may have the same stem. LINT is for our own
# code: `make lint` runs clang-tidy on it.
function(cheri_bitcode variable)
  cmake_parse_arguments(PARSE_ARGV 1 arg "LINT" "NAME" "SOURCES;FLAGS;DEPENDS")
  list(TRANSFORM arg_SOURCES PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/" REGEX "^[^/]")
  set(compiler cheri-cc)
  if(arg_SOURCES MATCHES "\\.cpp$")
    set(compiler cheri-c++)
  endif()
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/bitcode/${arg_NAME}")
  file(MAKE_DIRECTORY "${folder}")
  set(compiled ${arg_SOURCES})
  list(TRANSFORM compiled REPLACE "^.*/([^/]*)\\.[a-z]+$" "${folder}/\\1.o")

  # Fault reports show these paths. The last prefix that matches applies.
  set(short_paths "${PROJECT_SOURCE_DIR}/" "${SYSROOT}/" "${THIRD_PARTY}/" "${THIRD_PARTY}/libc/")
  list(TRANSFORM short_paths REPLACE "^(.+)$" "-ffile-prefix-map=\\1=")

  # Only the compiler's front end shapes bitcode: cheri_archive orders the rest of it first.
  add_custom_command(OUTPUT ${compiled}
    COMMAND "${STAGE}/bin/${compiler}" -c ${short_paths} ${arg_FLAGS} ${arg_SOURCES}
    DEPENDS ${arg_SOURCES} ${arg_DEPENDS} cheri-frontend
    WORKING_DIRECTORY "${folder}"
    COMMENT "Compiling ${arg_NAME} for the sandbox"
    VERBATIM)
  set(${variable} ${${variable}} ${compiled} PARENT_SCOPE)
  if(arg_LINT)
    describe_to_clang_tidy(${arg_NAME} "${arg_SOURCES}" "${arg_FLAGS}")
  endif()
endfunction()

# Adds a target that is never built, whose compile commands read SOURCES as cheri-cc does.
function(describe_to_clang_tidy name sources flags)
  if("-nostdinc" IN_LIST flags)
    # cheri-cc always keeps clang's own headers.
    list(REMOVE_ITEM flags -nostdinc)
  else()
    # Findings in the staged copies of our headers would be hidden, so the originals come first.
    list(APPEND flags "-I${PROJECT_SOURCE_DIR}/sysroot/include" -include cheri/predefined.h
      -stdlib++-isystem "${SYSROOT}/include/c++/v1"
      -isystem "${SYSROOT}/include/cheri/before_clang"
      -Xclang -internal-isystem -Xclang "${SYSROOT}/include")
  endif()
  list(JOIN flags "' '" quoted)
  add_library(${name}-lint OBJECT EXCLUDE_FROM_ALL ${sources})
  target_compile_options(${name}-lint PRIVATE
    -D__CHERI_JNI__=1 -Qunused-arguments -nostdlibinc -mcx16 "SHELL:'${quoted}'")
endfunction()

# cheri_archive(TARGET FILE object...)
# Packs objects from cheri_bitcode as FILE in the staged sysroot. Where two define a symbol, the
# linker takes the earlier.
function(cheri_archive target file)
  find_program(LLVM_AR NAMES llvm-ar-22 llvm-ar HINTS "${LLVM_TOOLS_BINARY_DIR}" REQUIRED)
  set(archive "${SYSROOT}/lib/${file}")
  set(members "${CMAKE_CURRENT_BINARY_DIR}/${file}.members")
  list(JOIN ARGN "\"\n\"" quoted)
  file(CONFIGURE OUTPUT "${members}" CONTENT "\"@quoted@\"\n" @ONLY)
  add_custom_command(OUTPUT "${archive}"
    COMMAND "${CMAKE_COMMAND}" -E rm -f "${file}"
    COMMAND "${LLVM_AR}" qcsD "${file}" "@${members}"
    COMMAND "${CMAKE_COMMAND}" -E rename "${file}" "${archive}"
    DEPENDS ${ARGN} "${members}"
    VERBATIM)
  add_custom_target(${target} DEPENDS "${archive}")
  add_dependencies(${target} cheri-cc sysroot-headers)
  add_dependencies(sysroot ${target})
endfunction()
