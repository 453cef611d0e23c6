#include "memory_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>

#include <cerrno>
#include <cstring>

#include "cheri/format.h"
#include "cheri/sandbox.h"

// embedded_helper.S defines these.
extern "C" const std::byte cheriHelperStart[], cheriHelperEnd[];

namespace cheri::process {
namespace {

constexpr int kFixedSize = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL;

OwnedFile createFile(const char *name) {
  return {syscall(SYS_memfd_create, name, MFD_CLOEXEC | MFD_ALLOW_SEALING), "call memfd_create"};
}

OwnedFile sealed(OwnedFile file, int seals) {
  if (fcntl(file.number(), F_ADD_SEALS, seals) != 0)
    failToLoad("seal a memfd");
  return file;
}

OwnedFile copyOfHelper() {
  OwnedFile file = createFile("cheri-jni-helper");
  const ssize_t size = cheriHelperEnd - cheriHelperStart;
  if (write(file.number(), cheriHelperStart, size) != size)
    failToLoad("write its program to a memfd");
  return sealed(std::move(file), kFixedSize | F_SEAL_WRITE);
}

} // namespace

OwnedFile::OwnedFile(long opened, const char *purpose) : number_(static_cast<int>(opened)) {
  if (opened < 0)
    failToLoad(purpose);
}

void failToLoad(const std::string &purpose) {
  throw LoadError(
      cheri::format("cannot start a helper process: cannot {}: {}", purpose, std::strerror(errno)));
}

OwnedFile sparseFile(uint64_t size) {
  OwnedFile file = createFile("cheri-jni-memory");
  if (ftruncate(file.number(), static_cast<off_t>(size)) != 0)
    failToLoad("make a large sparse memfd, which ulimit -f must allow");
  return sealed(std::move(file), kFixedSize);
}

OwnedFile sealedCopyOfFile(const std::string &path) {
  const std::string purpose = "read " + printable(path);
  const OwnedFile source(open(path.c_str(), O_RDONLY | O_CLOEXEC), purpose.c_str());
  OwnedFile copy = createFile("cheri-jni-library");
  for (;;) {
    const ssize_t count = sendfile(copy.number(), source.number(), nullptr, INT32_MAX);
    if (count == 0)
      return sealed(std::move(copy), kFixedSize | F_SEAL_WRITE);
    if (count < 0 && errno != EINTR)
      failToLoad(purpose);
  }
}

int helperProgram() {
  static const int program = copyOfHelper().release();
  return program;
}

} // namespace cheri::process
