// The cost of the gate, and of the sweep as the heap grows.
#include "workload.h"

#include <fcntl.h>
#include <unistd.h>

enum { kCalls = 100000, kPage = 4096, kBlockSize = 256, kWorkingSet = 1024 };
enum { kPairs = 20000000, kPairsPerSlice = 1 << 19 };

static unsigned long long count;
static unsigned long long counted(void) { return count; }

static pid_t self;
static void notePid(void) { self = getpid(); }

static void callGetpid(void) {
  count = 0;
  for (int i = 0; i < kCalls; i++)
    count += getpid() == self;
}

/// The gate remembers the process's number, but this call has to enter Linux.
static uid_t user;
static void noteUid(void) { user = getuid(); }

static void callGetuid(void) {
  count = 0;
  for (int i = 0; i < kCalls; i++)
    count += getuid() == user;
}

static Bytes page;
static int file;

static void openFile(void) {
  page = allocateBytes(kPage);
  const char *corpus = getenv("BENCH_CORPUS");
  file = corpus ? open(corpus, O_RDONLY) : STDIN_FILENO;
  REQUIRE(file >= 0);
}

static unsigned long long hashPage(void) { return count + hashBytes(page.data, page.size); }

static void readPages(void) {
  enum { kPagesPerPass = 100 };
  count = 0;
  for (int i = 0; i < kCalls; i++) {
    if (i % kPagesPerPass == 0)
      REQUIRE(lseek(file, 0, SEEK_SET) == 0);
    count += read(file, page.data, page.size);
  }
}

typedef struct Block {
  struct Block *next;
} Block;

static Block *volatile liveHeap;

/// The timed loop never touches these blocks, so they can slow it only through the sweep.
static void fillHeap(size_t bytes) {
  for (size_t i = 0; i < bytes / kBlockSize; i++) {
    Block *block = (Block *)allocateBytes(kBlockSize).data;
    block->next = liveHeap;
    liveHeap = block;
  }
}

static void fill10(void) { fillHeap(10000000); }
static void fill100(void) { fillHeap(100000000); }
static void fill1000(void) { fillHeap(1000000000); }

static void churn(void) {
  static void *volatile blocks[kWorkingSet];
  for (int i = 0; i < kPairs; i++) {
    free(blocks[i % kWorkingSet]);
    blocks[i % kWorkingSet] = allocateBytes(16 + i % 7 * 16).data;
    if (i % kPairsPerSlice == 0)
      endSlice();
  }
}

static unsigned long long countLiveBlocks(void) {
  for (Block *block = liveHeap; block; block = block->next)
    count++;
  return count;
}

const Row kRows[] = {{"getpid", notePid, callGetpid, counted},
                     {"getuid", noteUid, callGetuid, counted},
                     {"read", openFile, readPages, hashPage},
                     {"churn-10", fill10, churn, countLiveBlocks},
                     {"churn-100", fill100, churn, countLiveBlocks},
                     {"churn-1000", fill1000, churn, countLiveBlocks},
                     {0}};
