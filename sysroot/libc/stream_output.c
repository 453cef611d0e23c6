// Buffering that survives the end of a call or a sandbox.
#include <sys/uio.h>

#include "port.h"
#include "stdio_impl.h"

int __musl_setvbuf(FILE *, char *, int, size_t);

weak int setvbuf(FILE *stream, char *buffer, int mode, size_t size) {
  __cheri_expect_output();
  return __musl_setvbuf(stream, buffer, mode, size);
}

/// Writes the buffer and then `data`, and returns how much of `data` was written. A stop comes when
/// a system call returns, so the buffer is marked empty first, or the last flush would repeat it.
size_t __stdio_write(FILE *stream, const unsigned char *data, size_t size) {
  if (__cheri_readable(data) < size)
    (void)*(const volatile unsigned char *)(data + __cheri_readable(data));
  struct iovec parts[] = {{stream->wbase, stream->wpos - stream->wbase}, {(void *)data, size}};
  stream->wpos = stream->wbase = stream->wend = nullptr;
  do {
    ssize_t written = syscall(SYS_writev, stream->fd, parts, 2);
    if (written < 0) {
      stream->flags |= F_ERR;
      return size - parts[1].iov_len;
    }
    for (struct iovec *part = parts; written != 0; ++part) {
      size_t taken = (size_t)written < part->iov_len ? (size_t)written : part->iov_len;
      part->iov_base = (char *)part->iov_base + taken;
      part->iov_len -= taken;
      written -= (ssize_t)taken;
    }
  } while (parts[0].iov_len + parts[1].iov_len != 0);
  stream->wpos = stream->wbase = stream->buf;
  stream->wend = stream->buf + stream->buf_size;
  return size;
}
