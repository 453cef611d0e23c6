// Runs a workload that wasm2c has translated, with the little of WASI that workloads call. The
// workloads are this project's own, so their pointers go unchecked.
#include "workload.wasm.h"

#include <time.h>
#include <unistd.h>

#define WASI(name, ...)                                                                            \
  u32 Z_wasi_snapshot_preview1Z_##name(struct Z_wasi_snapshot_preview1_instance_t *host,           \
                                       __VA_ARGS__)
#pragma clang diagnostic ignored "-Wunused-parameter"

enum { kSuccess = 0, kBadDescriptor = 8, kInputOutputError = 29 };

struct Z_wasi_snapshot_preview1_instance_t {
  Z_workload_instance_t workload;
  char **arguments;
};

static void *at(struct Z_wasi_snapshot_preview1_instance_t *host, u32 address) {
  return Z_workloadZ_memory(&host->workload)->data + address;
}

WASI(args_sizes_get, u32 countAddress, u32 sizeAddress) {
  u32 *count = at(host, countAddress), *size = at(host, sizeAddress);
  for (*count = *size = 0; host->arguments[*count]; ++*count)
    *size += strlen(host->arguments[*count]) + 1;
  return kSuccess;
}

WASI(args_get, u32 pointers, u32 text) {
  for (u32 i = 0; host->arguments[i]; i++) {
    size_t size = strlen(host->arguments[i]) + 1;
    ((u32 *)at(host, pointers))[i] = text;
    memcpy(at(host, text), host->arguments[i], size);
    text += size;
  }
  return kSuccess;
}

WASI(environ_sizes_get, u32 count, u32 size) {
  *(u32 *)at(host, count) = *(u32 *)at(host, size) = 0;
  return kSuccess;
}

WASI(clock_time_get, u32 clock, u64 precision, u32 result) {
  struct timespec now;
  clock_gettime(clock ? CLOCK_MONOTONIC : CLOCK_REALTIME, &now);
  *(u64 *)at(host, result) = now.tv_sec * 1000000000ULL + now.tv_nsec;
  return kSuccess;
}

/// Moves the first piece that is not empty. A short transfer is legal, and libc asks again.
static u32 transfer(struct Z_wasi_snapshot_preview1_instance_t *host, bool writing, u32 file,
                    u32 pieces, u32 count, u32 result) {
  const u32 *piece = at(host, pieces);
  for (; count > 1 && !piece[1]; count--)
    piece += 2;
  void *data = at(host, piece[0]);
  ssize_t moved = writing ? write((int)file, data, piece[1]) : read((int)file, data, piece[1]);
  *(u32 *)at(host, result) = moved;
  return moved < 0 ? kInputOutputError : kSuccess;
}

WASI(fd_read, u32 file, u32 pieces, u32 count, u32 result) {
  return transfer(host, false, file, pieces, count, result);
}

WASI(fd_write, u32 file, u32 pieces, u32 count, u32 result) {
  return transfer(host, true, file, pieces, count, result);
}

WASI(fd_fdstat_get, u32 file, u32 result) { return kBadDescriptor; }
WASI(fd_prestat_get, u32 file, u32 result) { return kBadDescriptor; }
WASI(fd_seek, u32 file, u64 offset, u32 whence, u32 result) { return kBadDescriptor; }

void Z_wasi_snapshot_preview1Z_proc_exit(struct Z_wasi_snapshot_preview1_instance_t *host,
                                         u32 status) {
  exit((int)status);
}

int main(int argc, char **argv) {
  static struct Z_wasi_snapshot_preview1_instance_t host;
  host.arguments = argv;
  wasm_rt_init();
  Z_workload_init_module();
  Z_workload_instantiate(&host.workload, &host);
  Z_workloadZ__start(&host.workload);
}
