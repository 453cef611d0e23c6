// Each file grant allows what it says, and nothing next to it. jnitests.Folder has the layout.
#include "system.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define READING "read = @/input"
#define WRITING "write = @/output"
#define BOTH "read = @/input, @/output; write = @/output"
#define OPEN(path, flags) open(EXPAND(path), flags, 0600)

static bool holds(int file, const char *text) {
  char found[64] = {0};
  return read(file, found, sizeof found - 1) >= 0 && close(file) == 0 && strcmp(found, text) == 0;
}

CASE_UNDER(DEFAULTS, noFileByDefault) {
  struct stat status;
  EXPECT_DENIED(OPEN("@/input/file", O_RDONLY));
  EXPECT_DENIED(OPEN("@/made", O_WRONLY | O_CREAT));
  EXPECT_DENIED(stat(EXPAND("@/input/file"), &status));
  EXPECT_DENIED(unlink(EXPAND("@/secret")));
  EXPECT(opendir(EXPAND("@")) == NULL && errno == EACCES);
}

CASE_UNDER(READING, readingCoversAllBelowTheFolder) {
  EXPECT(holds(OPEN("@/input/file", O_RDONLY), "input/file"));
  EXPECT(holds(OPEN("@/input/below/file", O_RDONLY), "input/below/file"));
  EXPECT(holds(OPEN("@/input/below/.././/file", O_RDONLY), "input/file"));
  EXPECT(holds(OPEN("@/input/inward", O_RDONLY), "input/below/file"));
  EXPECT_ERRNO(OPEN("@/input/absent", O_RDONLY), ENOENT);

  DIR *folder = opendir(EXPAND("@/input/below"));
  int entries = 0;
  while (folder != NULL && readdir(folder) != NULL) {
    ++entries;
  }
  EXPECT(entries == 3);
}

CASE_UNDER(READING, readingStopsAtTheFolder) {
  EXPECT_DENIED(OPEN("@/secret", O_RDONLY));
  EXPECT_DENIED(OPEN("@/input-2/file", O_RDONLY));
  EXPECT_DENIED(OPEN("@/input/../secret", O_RDONLY));
  EXPECT_DENIED(OPEN("@/input/outward", O_RDONLY));
  EXPECT_DENIED(OPEN("@/input/up/secret", O_RDONLY));
  EXPECT_DENIED(OPEN("@/absent", O_RDONLY));
}

CASE_UNDER(READING, aFolderDescriptorIsNoWayOut) {
  const int folder = OPEN("@/input", O_RDONLY | O_DIRECTORY);
  EXPECT(holds(openat(folder, "file", O_RDONLY), "input/file"));
  EXPECT_DENIED(openat(folder, "../secret", O_RDONLY));
  EXPECT_DENIED(openat(folder, "outward", O_RDONLY));
  EXPECT_DENIED(openat(folder, EXPAND("@/secret"), O_RDONLY));
}

CASE_UNDER("read = @/input/file", aFileGrantCoversOneFile) {
  EXPECT(holds(OPEN("@/input/file", O_RDONLY), "input/file"));
  EXPECT_DENIED(OPEN("@/input/below/file", O_RDONLY));
}

CASE_UNDER(READING, ancestorsAllowStatAndNoMore) {
  struct stat status;
  EXPECT(stat(EXPAND("@"), &status) == 0 && S_ISDIR(status.st_mode));
  EXPECT_DENIED(stat(EXPAND("@/secret"), &status));
  EXPECT_DENIED(stat(EXPAND("@/input/outward"), &status));
  DIR *folder = opendir(EXPAND("@"));
  EXPECT(folder == NULL || readdir(folder) == NULL);
}

CASE_UNDER(READING, readingDoesNotImplyWriting) {
  const char *path = EXPAND("@/input/below/file");
  EXPECT_DENIED(open(path, O_WRONLY));
  EXPECT_DENIED(open(path, O_RDWR));
  EXPECT_DENIED(open(path, O_RDONLY | O_TRUNC));
  EXPECT_DENIED(OPEN("@/input/new", O_RDONLY | O_CREAT));
  EXPECT_DENIED(truncate(path, 0));
  EXPECT_DENIED(unlink(path));
  EXPECT_DENIED(chmod(path, 0666));
  EXPECT_DENIED(utimensat(AT_FDCWD, path, NULL, 0));
  EXPECT_DENIED(rename(path, EXPAND("@/input/moved")));
  EXPECT_DENIED(mkdir(EXPAND("@/input/new"), 0700));

  const int file = open(path, O_RDONLY);
  EXPECT_DENIED(fchmod(file, 0666));
  EXPECT_DENIED(futimens(file, NULL));
  EXPECT(write(file, "x", 1) == -1);
  EXPECT(mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) == MAP_FAILED);
}

CASE_UNDER(WRITING, writingDoesNotImplyReading) {
  const int file = OPEN("@/output/new", O_WRONLY | O_CREAT | O_EXCL);
  EXPECT(write(file, "new", 3) == 3 && close(file) == 0);
  EXPECT(mkdir(EXPAND("@/output/folder"), 0700) == 0);
  EXPECT(rename(EXPAND("@/output/new"), EXPAND("@/output/folder/moved")) == 0);
  EXPECT(unlink(EXPAND("@/output/folder/moved")) == 0);
  EXPECT(rmdir(EXPAND("@/output/folder")) == 0);
  EXPECT_DENIED(OPEN("@/output/file", O_RDONLY));
  EXPECT_DENIED(OPEN("@/output/file", O_RDWR));
}

CASE_UNDER(BOTH, writingStopsAtTheFolder) {
  EXPECT_DENIED(OPEN("@/made", O_WRONLY | O_CREAT));
  EXPECT_DENIED(OPEN("@/output/../secret", O_WRONLY | O_TRUNC));
  EXPECT_DENIED(OPEN("@/output/outward", O_WRONLY | O_TRUNC));
  EXPECT_DENIED(OPEN("@/output/dangling", O_WRONLY | O_CREAT));
  EXPECT_DENIED(truncate(EXPAND("@/output/outward"), 0));
  EXPECT_DENIED(rename(EXPAND("@/output/file"), EXPAND("@/made")));
  EXPECT_DENIED(rename(EXPAND("@/secret"), EXPAND("@/output/taken")));
}

CASE_UNDER(BOTH, linksGainNothing) {
  EXPECT_DENIED(link(EXPAND("@/secret"), EXPAND("@/output/hard")));
  EXPECT_DENIED(link(EXPAND("@/input/below/file"), EXPAND("@/output/hard")));
  EXPECT_DENIED(linkat(AT_FDCWD, EXPAND("@/output/outward"), AT_FDCWD, EXPAND("@/output/hard"),
                       AT_SYMLINK_FOLLOW));
  EXPECT(symlink(EXPAND("@/secret"), EXPAND("@/output/soft")) != 0 ||
         OPEN("@/output/soft", O_RDONLY) == -1);
}

CASE_UNDER("read = @/output/readable; write = @/output", renamingDoesNotMakeAFileReadable) {
  EXPECT_DENIED(rename(EXPAND("@/output/file"), EXPAND("@/output/readable")));
  EXPECT_DENIED(link(EXPAND("@/output/file"), EXPAND("@/output/readable")));
}

CASE_UNDER("read = /proc/self", theMemoryOfTheProcessIsNeverGranted) {
  EXPECT_DENIED(open("/proc/self/mem", O_RDONLY));
}

CASE_UNDER(BOTH, streamsAndVectors) {
  FILE *stream = fopen(EXPAND("@/output/new"), "w+");
  EXPECT(stream != NULL && fprintf(stream, "%d %s", 12, "words") == 8 && fclose(stream) == 0);
  char number[2];
  char rest[6];
  const struct iovec parts[] = {{number, sizeof number}, {rest, sizeof rest}};
  EXPECT(readv(OPEN("@/output/new", O_RDONLY), parts, 2) == 8);
  EXPECT(memcmp(number, "12", 2) == 0 && memcmp(rest, " words", 6) == 0);
}

CASE_UNDER(BOTH, aSharedMappingMayBeFarLargerThanMemory) {
  const size_t size = 1UL << 40;
  const int file = OPEN("@/output/file", O_RDWR);
  char *map = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  EXPECT(map != MAP_FAILED && pwrite(file, "far", 3, 1L << 33) == 3);
  const char *far = (char *)opaqueNumber((long)map + (1L << 33));
  EXPECT(memcmp(far, "far", 3) == 0);
  EXPECT(JNI(GetDirectBufferAddress, JNI(NewDirectByteBuffer, (void *)far, 3)) == far);

  // A pointer that is copied there stays one, and disturbs none elsewhere.
  char *pointers[32] = {map};
  memcpy(opaque(map), opaque(pointers), sizeof pointers);
  EXPECT(*(long *)opaque(map) == (long)map && *pointers[0] == *map);
  EXPECT(**(volatile char **)opaque(map) == *map);

  // Its bytes alone, which come through the file, are no pointer.
  EXPECT(pwrite(file, &map, sizeof map, 1024) == sizeof map && ftruncate(file, 4096) == 0);
  EXPECT(*(long *)opaque(map + 1024) == (long)map);
  FAULTS(TAG, **(volatile char **)opaque(map + 1024));
}

CASE_UNDER(BOTH, sharedMappingsWriteThroughAndPrivateOnesDoNot) {
  const int file = OPEN("@/output/file", O_RDWR);
  char *shared = mmap(NULL, 11, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  char *private = mmap(NULL, 11, PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0);
  shared[0] = 'O';
  private[1] = 'U';
  EXPECT(holds(file, "Output/file"));
  EXPECT(munmap(shared, 11) == 0);
  FAULTS(REVOKED, *(volatile char *)shared);
}

CASE_UNDER(READING, aReadOnlyMappingCannotBeWritten) {
  char *mapped = mmap(NULL, 10, PROT_READ, MAP_SHARED, OPEN("@/input/file", O_RDONLY), 0);
  EXPECT(mapped[0] == 'i');
  FAULTS(PERMISSION, *(volatile char *)mapped = 'I');
}

static char *mapAndShrink(JNIEnv *env, jobject subject) {
  enum { kSize = 1 << 16 };
  const int file = OPEN("@/output/file", O_RDWR);
  EXPECT(ftruncate(file, kSize) == 0);
  char *mapped = mmap(NULL, kSize, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  mapped[kSize / 2] = 'x';
  EXPECT(ftruncate(file, 0) == 0);
  return opaque(mapped + kSize / 2);
}

CASE_UNDER(BOTH, aMappedFileThatShrinks) {
  char *gone = mapAndShrink(env, subject);
  FAULTS(BOUNDS | REVOKED, *(volatile char *)gone);
}

CASE_UNDER(BOTH, aShrunkFileInALargeCopy) {
  static char copy[1 << 14];
  char *gone = mapAndShrink(env, subject);
  FAULTS(BOUNDS | REVOKED, opaque(memcpy(copy, gone, opaqueNumber(sizeof copy))));
}

CASE_UNDER(BOTH, aShrunkFileInACopyThatShiftsAPointer) {
  static char copy[256];
  const int file = OPEN("@/output/file", O_RDWR);
  EXPECT(ftruncate(file, sizeof copy) == 0);
  char **mapped = mmap(NULL, sizeof copy, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  *mapped = copy;
  EXPECT(ftruncate(file, 0) == 0);
  FAULTS_LATER(BOUNDS);
  opaque(memcpy(opaque(copy + 1), opaque(mapped), opaqueNumber(200)));
}

CASE_UNDER(BOTH, aShrunkFileAsText) {
  char *gone = mapAndShrink(env, subject);
  FAULTS(BOUNDS | REVOKED, JNI(NewStringUTF, gone));
}

CASE_UNDER(BOTH, aShrunkFileAsAnArrayRegion) {
  char *gone = mapAndShrink(env, subject);
  jbyteArray array = JNI(NewByteArray, 1000);
  FAULTS(BOUNDS | REVOKED, JNI(SetByteArrayRegion, array, 0, 1000, (jbyte *)gone));
}

CASE_UNDER(BOTH, aShrunkFileAsAPath) {
  char *gone = mapAndShrink(env, subject);
  FAULTS(BOUNDS | REVOKED, open(gone, O_RDONLY));
}
