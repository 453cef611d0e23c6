# libc.a: musl, unmodified, with the files of this folder in place of those that cannot work here.

# Patterns under musl's src/, by what takes their place.
set(replaced
  # start.c, main.c, exit.c, abort.c and errno.c
  env/__init_tls env/__libc_start_main env/__reset_tls env/__stack_chk_fail exit/abort.*
  exit/assert exit/exit exit/_Exit errno/__errno_location network/h_errno
  internal/defsysinfo internal/emulate_wait4 internal/vdso
  # malloc.c
  "malloc/(calloc|free|libc_calloc|lite_malloc|realloc|replaced)"
  # string.c and copy.c
  "string/(explicit_bzero|mem(ccpy|r?chr|cmp|cpy|move|set)|stpn?cpy)"
  "string/str(chrnul|cspn|n?(case)?cmp|lcpy|len)"
  # qsort.c, random.c, sqrt.c, fenv.c, streams.c and stream_output.c
  stdlib/qsort_nr "prng/rand(om)?" "math/sqrt([fl]|_data)?" fenv/fenv
  "stdio/(ofl|f(try|un)?lockfile|__stdio_write)"
  # signal.c and ../unwind/
  "signal/(kill|raise|restore|sigaction|sigaltstack|siglongjmp|sigpending|sigsetjmp.*)" setjmp/.*
  # absent.c
  "process/(_Fork|fork|posix_spawn|system)" time/timer_create ldso/dl_iterate_phdr ldso/tlsdesc
  misc/getauxval linux/clone linux/membarrier
  "thread/(__set_thread_area|__tls_get_addr|__unmapself|synccall|pthread_(atfork|kill|sigmask))"
  # dl.c and temporary.c
  "ldso/(__dlsym|dl(addr|close|info|open|sym))" "stdio/(tempnam|tmpfile)"
  # thread/
  "thread/pthread_(mutex_(consistent|init)|mutexattr_setrobust)"
  "thread/(__lock|(__)?syscall_cp|default_attr|mtx_(try)?lock|tss_set)"
  "thread/pthread_(cancel|cleanup_push|create|join|key_create|once|[gs]etspecific)"
  "thread/pthread_(getattr_np|getcpuclockid|[gs]etname_np)"
  "thread/pthread_(mutex_(try|timed|un)?lock|rwlock_(tryrd|trywr|un)lock|spin_(try|un)?lock)")

# These fetch variadic arguments that a caller need not pass.
set(optional_arguments
  fcntl/fcntl fcntl/open fcntl/openat linux/prctl linux/ptrace misc/ioctl misc/syscall mman/mremap
  ipc/semctl mq/mq_open thread/sem_open)

# stream_output.c and thread/queues.c call these by another name.
set(wrapped stdio/setvbuf "thread/pthread_(barrier_wait|cond_timedwait)")

# printf.c, strtod.c and strstr.c leave the rare cases to these, which get other names.
set(thorough "stdio/(vfprintf|vsnprintf)" stdlib/strtod string/strstr)
set(thorough_names vfprintf vsnprintf strtod strtof strstr)
list(TRANSFORM thorough_names REPLACE "^(.+)$" "-D\\1=__musl_\\1")

# route.c says why.
set(probing "network/(getaddrinfo|lookup_name)")

# Without __GNUC__, this reads a byte at a time instead of a word.
set(bytewise multibyte/mbsrtowcs)

file(GLOB arch_headers CONFIGURE_DEPENDS arch/*.h)
list(APPEND arch_headers "${PROJECT_SOURCE_DIR}/sysroot/include/cheri/builtins.h"
  "${PROJECT_SOURCE_DIR}/libcheri-jni/include/cheri/services.h")
set(flags -O2 -nostdinc -D_XOPEN_SOURCE=700 -fno-strict-aliasing -ffp-contract=off
  "-I${CMAKE_CURRENT_SOURCE_DIR}/arch")
foreach(folder arch/x86_64 src/include src/internal include)
  list(APPEND flags -isystem "${MUSL}/${folder}")
endforeach()
list(APPEND flags -isystem "${MUSL_GENERATED}" -isystem "${MUSL}/arch/generic"
  -idirafter "${SYSROOT}/include")
set(musl_flags ${flags} -std=c99 -ffreestanding -w)

# The port layer comes first in the archive.
file(GLOB port CONFIGURE_DEPENDS *.c thread/*.c)
cheri_bitcode(objects NAME port LINT SOURCES ${port}
  FLAGS ${flags} "-I${CMAKE_CURRENT_SOURCE_DIR}" -std=gnu23 -D_GNU_SOURCE
    -Wall -Wextra -Wno-unused-parameter -Werror
  DEPENDS decimal.h port.h real_digits.h scan.h thread/once.h thread/owned_mutex.h
    ${arch_headers} ${SERVICE_HEADERS})
file(GLOB unwind CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/sysroot/unwind/*.c")
cheri_bitcode(objects NAME unwind LINT SOURCES ${unwind} FLAGS -O2 -Wall -Wextra -Werror
  DEPENDS ../include/cheri/builtins.h ../include/cheri/unwind.h ${SERVICE_HEADERS})

function(compile_musl name patterns)
  list(JOIN patterns "|" pattern)
  set(chosen ${sources})
  list(FILTER chosen INCLUDE REGEX "/src/(${pattern})\\.c$")
  list(REMOVE_ITEM sources ${chosen})
  cheri_bitcode(objects NAME musl-${name} SOURCES ${chosen} FLAGS ${musl_flags} ${ARGN}
    DEPENDS ${arch_headers})
  return(PROPAGATE sources objects)
endfunction()

file(GLOB sources "${MUSL}/src/*/*.c")
foreach(pattern IN LISTS replaced)
  list(FILTER sources EXCLUDE REGEX "/src/${pattern}\\.c$")
endforeach()
compile_musl(variadic "${optional_arguments}" -D_GNU_SOURCE -include optional_arguments.h)
compile_musl(wrapped "${wrapped}" -include wrapped.h)
compile_musl(thorough "${thorough}" ${thorough_names})
compile_musl(probing "${probing}" -Dconnect=__cheri_find_route)
compile_musl(bytewise "${bytewise}" -U__GNUC__)
while(sources)
  list(GET sources 0 first)
  string(REGEX REPLACE "^.*/([^/]+)/[^/]+$" "\\1" folder "${first}")
  compile_musl(${folder} "${folder}/[^/]*")
endwhile()

cheri_archive(sysroot-libc libc.a ${objects})
