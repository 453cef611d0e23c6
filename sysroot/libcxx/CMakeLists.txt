# libc++.a: libc++ and libc++abi, unmodified, but with the files of this folder for some of theirs.
set(libcxx "${THIRD_PARTY}/libcxx/src")
set(libcxxabi "${THIRD_PARTY}/libcxxabi/src")
set(configuration ../include/c++/v1/__config)
set(flags -O2 -std=c++23 -DNDEBUG -D_LIBCPP_BUILDING_LIBRARY -D_LIBCPP_REMOVE_TRANSITIVE_INCLUDES
  -isystem "${libcxx}")
set(abi_flags ${flags} -D_LIBCXXABI_BUILDING_LIBRARY -isystem "${libcxxabi}")

cheri_bitcode(objects NAME libcxx-port LINT SOURCES abort_message.cpp call_once.cpp exceptions.cpp
  FLAGS ${abi_flags} -Wall -Wextra -Werror
  DEPENDS ${configuration} ../include/cheri/unwind.h ../libc/thread/once.h ${SERVICE_HEADERS})

# libc.a has the guards of statics, and libc++ has `operator new`.
file(GLOB sources "${libcxxabi}/*.cpp")
list(FILTER sources EXCLUDE REGEX
  "/(abort_message|cxa_guard|cxa_noexception|cxa_personality|stdlib_new_delete)\\.cpp$")
# Demangling the name of an uncaught exception would add the demangler to every class.
cheri_bitcode(objects NAME libcxxabi SOURCES ${sources}
  FLAGS ${abi_flags} -w -DHAS_THREAD_LOCAL -DLIBCXXABI_NON_DEMANGLING_TERMINATE
  DEPENDS ${configuration})

file(GLOB sources "${libcxx}/*.cpp" "${libcxx}/filesystem/*.cpp" "${libcxx}/ryu/*.cpp")
list(FILTER sources EXCLUDE REGEX "/(call_once|int128_builtins|new_handler|tz|tzdb_list)\\.cpp$")
list(APPEND flags -w -DLIBCXX_BUILDING_LIBCXXABI
  # These keep `operator new` out of a section of its own, which cheri-cc would refuse.
  -D_LIBCPP_SRC_INCLUDE_OVERRIDABLE_FUNCTION_H -D_LIBCPP_MAKE_OVERRIDABLE_FUNCTION_DETECTABLE=)
set(random_flags -include unistd.h) # Where musl declares getentropy.
foreach(source IN LISTS sources)
  cmake_path(GET source STEM stem)
  cheri_bitcode(objects NAME libcxx/${stem} SOURCES "${source}" FLAGS ${flags} ${${stem}_flags}
    DEPENDS ${configuration})
endforeach()

cheri_archive(sysroot-libcxx libc++.a ${objects})
