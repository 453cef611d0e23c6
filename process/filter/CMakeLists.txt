# Compiles rules on system calls to seccomp filters.
