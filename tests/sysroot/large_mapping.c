// Pointers in a shared mapping that is far larger than the sandbox's memory, as LMDB keeps them.
// With an argument, it does what must fault.
#include "check.h"

#include <cheriintrin.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const size_t SIZE = 1UL << 40;

struct Node {
  struct Node *next;
  int *value;
  union {
    long number;
    int *pointer;
  } others[5];
};

static char *map(int access) {
  int file = open("mapped", O_RDWR | O_CREAT | O_TRUNC, 0600);
  CHECK(file >= 0 && unlink("mapped") == 0 && ftruncate(file, SIZE) == 0);
  char *start = mmap(NULL, SIZE, access, MAP_SHARED, file, 0);
  CHECK(start != MAP_FAILED && close(file) == 0);
  return start;
}

static int *boxed(int value) {
  int *box = malloc(sizeof *box);
  *box = value;
  return box;
}

/// Frees enough for sweeps to come, and for descriptors to be used again.
static void churn(void) {
  for (int round = 0; round < 200000; ++round)
    free(OPAQUE(malloc(sizeof(int))));
}

static void listsAreKeptAnywhereInIt(char *start) {
  // These are the same distance into every region that the mapping could be folded onto.
  struct Node *list = NULL;
  for (int index = 0; index < 64; ++index) {
    struct Node *node = (struct Node *)(start + SIZE / 64 * index);
    node->next = list;
    node->value = boxed(index);
    list = node;
  }
  int **last = (int **)(start + SIZE) - 1;
  *last = boxed(7);
  churn();
  int sum = 0;
  for (struct Node *node = OPAQUE(list); node; node = node->next)
    sum += *node->value;
  CHECK(sum == 63 * 64 / 2 && *OPAQUE(last + 1)[-1] == 7);
}

static void copiesCarryPointersInAndOut(char *start) {
  struct Node *inside = (struct Node *)(start + 8192) - 1, *heap = calloc(3, sizeof *heap);
  heap->value = boxed(1);
  heap->others[4].pointer = boxed(2);
  *OPAQUE(inside) = *OPAQUE(heap);
  memmove(inside + 1, inside, OPAQUE(sizeof *inside));
  memcpy(start + SIZE / 2 + 4099, inside + 1, OPAQUE(sizeof *inside));
  memcpy(heap + 1, start + SIZE / 2 + 4099, OPAQUE(sizeof *inside));
  OPAQUE(heap)[2] = OPAQUE(inside)[1];
  for (struct Node *copy = heap + 1; copy <= heap + 2; ++copy)
    CHECK(*OPAQUE(copy)->value == 1 && *OPAQUE(copy)->others[4].pointer == 2);
  OPAQUE(inside)->others[0].number = OPAQUE(inside)->others[4].number;
  CHECK(*OPAQUE(inside)->others[0].pointer == 2);
}

static void atomicsAndDerivedCapabilitiesReachTheSameTags(char *start) {
  int *_Atomic *place = (void *)(start + SIZE / 4 + 512);
  *OPAQUE(place) = boxed(3);
  CHECK(*atomic_exchange(OPAQUE(place), boxed(4)) == 3);
  int **narrow = cheri_bounds_set((int **)place, sizeof *narrow);
  CHECK(**narrow == 4);
  *narrow = boxed(5);
  CHECK(**OPAQUE(place) == 5);
  CHECK(!cheri_tag_get(*(int **)cheri_perms_clear(narrow, CHERI_PERM_LOAD_CAP)));
}

/// Live registers must survive the runtime's help.
static void arithmeticCarriesOnAcrossTheAccesses(char *start) {
  int *volatile *slots = (void *)(start + SIZE / 8 + 4096);
  int *box = boxed(2);
  double a = OPAQUE(1.0), b = OPAQUE(2.0);
  long c = OPAQUE(3L), d = OPAQUE(4L);
  for (long index = 0; index < 10; ++index) {
    slots[index * 1024] = box;
    a *= *slots[index * 1024];
    b += a;
    c += index;
    d ^= c;
  }
  CHECK(a == 1024 && b == 2048 && c == 48 &&
        d == (4 ^ 3 ^ 4 ^ 6 ^ 9 ^ 13 ^ 18 ^ 24 ^ 31 ^ 39 ^ 48));
}

static void aMappingThatBecomesWritableHoldsThemToo(void) {
  int **slots = (int **)map(PROT_READ);
  CHECK(*slots == NULL && mprotect(slots, SIZE, PROT_READ | PROT_WRITE) == 0);
  *slots = boxed(6);
  CHECK(mprotect(slots, SIZE, PROT_READ) == 0 && **slots == 6 && munmap(slots, SIZE) == 0);
}

int main(int count, char **arguments) {
  char *start = map(PROT_READ | PROT_WRITE);
  int *volatile *slot = (void *)(start + SIZE / 2);
  if (count == 1) {
    listsAreKeptAnywhereInIt(start);
    copiesCarryPointersInAndOut(start);
    atomicsAndDerivedCapabilitiesReachTheSameTags(start);
    arithmeticCarriesOnAcrossTheAccesses(start);
    aMappingThatBecomesWritableHoldsThemToo();
    return 0;
  }
  int *box = boxed(0);
  if (strcmp(arguments[1], "freed") == 0) {
    *slot = box;
    free(box);
    churn();
    boxed(0);
  } else if (strcmp(arguments[1], "remapped") == 0) {
    *slot = box;
    CHECK(munmap(start, SIZE) == 0);
    char *again = map(PROT_READ | PROT_WRITE);
    CHECK(again == start);
    slot = (void *)(again + SIZE / 2);
    for (size_t index = 0; index < sizeof box; ++index)
      ((volatile char *)slot)[index] = ((volatile char *)&box)[index];
  }
  return **slot;
}
