// One function for each thing that the verifier must see checked. No check here is redundant, so
// each mutant that test_verifier.py makes of their IR is unsafe.
#include <stdlib.h>
#include <string.h>

#define SAMPLE __attribute__((noinline))

struct Node {
  struct Node *next;
  long weight;
  int small[2];
};

static int table[100];

SAMPLE int load(const int *from) { return *from; }

SAMPLE void store(int *to, int value) { *to = value; }

SAMPLE long merged(const struct Node *node) { return node->weight + node->small[1]; }

SAMPLE long halves(const long *words) { return words[1] ? words[4] : 0; }

SAMPLE struct Node *follow(struct Node *node) { return node->next; }

SAMPLE void attach(struct Node *node, struct Node *next) { node->next = next; }

SAMPLE void assign(struct Node *to, const struct Node *from) { *to = *from; }

SAMPLE int global(long index) { return table[index]++; }

SAMPLE int masked(long index) { return table[index & 63]; }

SAMPLE int local(int value) {
  int slot = 0;
  store(&slot, value);
  return slot;
}

SAMPLE int array(size_t count) {
  int slots[count];
  store(slots, 1);
  return load(slots);
}

SAMPLE void copy(char *to, const char *from, size_t size) { memcpy(to, from, size); }

SAMPLE int sum(const int *values, size_t count) {
  int total = 0;
  for (size_t index = 0; index < count; ++index)
    total += values[index];
  return total;
}

SAMPLE int indirect(int (*function)(const int *), const int *argument) {
  return function(argument);
}

SAMPLE int freeing(int *block) {
  const int first = *block;
  free(block);
  return first + *block; // NOLINT(clang-analyzer-unix.Malloc)
}

SAMPLE int twice(const int *from) { return 2 * *from; }

// Taking their addresses keeps the optimiser from specialising them.
void *volatile samples[] = {load,   store, merged, halves, follow, attach,   assign,  global,
                            masked, local, array,  copy,   sum,    indirect, freeing, twice};

int main(int count, char **arguments) { return samples[count] == arguments; }
