// Bounds inside a structure. Without -fsubobject-bounds, no overflow here leaves its object.
// NOLINTBEGIN: most cases are deliberate bugs.
#include "cases.h"

#include <cheriintrin.h>
#include <stddef.h>

static volatile long sink;
static volatile int one = 1, sixteen = 16;
static char *volatile kept;
static const char *volatile sixteenLetters = "abcdefghijklmnop";

struct Record {
  char first[16];
  char second[16];
  long after;
};
static struct Record global;
static _Thread_local struct Record threadLocal;

static struct Record *fresh(void) { return calloc(1, sizeof(struct Record)); }
OPAQUE static void put(char *array, int index) { array[index] = 1; }

CASE(heap_index_past_end, BOUNDS) { fresh()->first[sixteen] = 1; }
CASE(heap_index_before_start, BOUNDS) { sink = fresh()->second[-one]; }
CASE(heap_member_passed_on, BOUNDS) { put(fresh()->second, 16); }
CASE(heap_element_passed_on, BOUNDS) { put(&fresh()->second[4], -5); }
CASE(heap_wide_load_straddles_end, BOUNDS) { sink = *(long *)(fresh()->first + 9); }
CASE(local_index_past_end, BOUNDS) {
  struct Record local;
  local.first[sixteen] = 1;
}
CASE(local_constant_index_past_end, BOUNDS) {
  struct Record local;
  local.second[16] = 1;
}
CASE(local_string_copy, BOUNDS) {
  struct Record local;
  strcpy(local.first, sixteenLetters);
}
CASE(global_constant_index_past_end, BOUNDS) { global.first[16] = 1; }
CASE(global_constant_index_in_later_member, BOUNDS) { sink = global.second[16]; }
CASE(global_first_member_passed_on, BOUNDS) { put(global.first, 16); }
CASE(global_string_copy, BOUNDS) { strcpy(global.second, sixteenLetters); }
CASE(thread_local_member_passed_on, BOUNDS) { put(threadLocal.first, 16); }
CASE(copy_into_member, BOUNDS) { memcpy(global.first, sixteenLetters, sixteen + 1); }
CASE(copy_out_of_member, BOUNDS) { memcpy(malloc(32), global.first, 17); }
CASE(fill_of_member, BOUNDS) { memset(fresh()->first, 0, sizeof(struct Record)); }
CASE(atomic_past_end, BOUNDS) { __atomic_fetch_add(&global.first[sixteen], 1, __ATOMIC_SEQ_CST); }
CASE(pointer_walks_past_end, BOUNDS) {
  char *next = fresh()->first;
  for (const char *letter = sixteenLetters; (*next++ = *letter++) != 0;)
    ;
}
CASE(stored_pointer_past_end, BOUNDS) {
  kept = global.first;
  kept[16] = 1;
}

struct Table {
  struct Record rows[2];
  char single[1];
  union {
    char bytes[4];
    long word;
  };
  long after[8];
};
static struct Table table;
CASE(outer_index_past_end, BOUNDS) { table.rows[2 * one].first[0] = 1; }
CASE(inner_index_past_end, BOUNDS) { table.rows[one].first[sixteen] = 1; }
CASE(inner_member_of_row_past_end_passed_on, BOUNDS) { put(table.rows[2 * one].first, 0); }
CASE(single_element_in_the_middle, BOUNDS) { table.single[one] = 1; }
CASE(last_member_of_fixed_size, BOUNDS) { ((struct Table *)malloc(999))->after[8 * one] = 1; }
CASE(past_end_of_union, BOUNDS) { put(table.bytes, 8); }
CASE(member_of_union_reaches_all_of_it, OK) { put(table.bytes, 7); }

CASE(whole_members_and_structures_are_reachable, OK) {
  struct Record *record = fresh();
  for (int index = 0; index < sixteen; index++)
    record->first[index] = record->second[index] = 2;
  put(record->second + 16, -1);
  memcpy(record->first + 99, sixteenLetters, one - 1);
  memcpy(&global, record, sizeof global);
  EXPECT(global.second[15] == 1 && cheri_length_get(global.first) == 16);
  EXPECT(cheri_length_get(&global) == sizeof global);
}
CASE(pointers_in_members_keep_their_tags, OK) {
  struct {
    const char *names[2];
    long after;
  } *record = malloc(24), copy;
  void *(*volatile move)(void *, const void *, size_t) = memmove;
  move(record->names, (const char *[]){"a", "b"}, sizeof record->names);
  copy = *record;
  EXPECT(*copy.names[one] == 'b');
}
CASE(short_allocation_keeps_what_it_has, OK) { put(((struct Record *)malloc(20))->second, 3); }
CASE(short_allocation_gains_nothing, BOUNDS) { put(((struct Record *)malloc(20))->second, 4); }
CASE(narrowing_adds_no_permission, PERMISSION) {
  static const struct Record kConstant = {"a"};
  put((char *)kConstant.first, 0);
}

#define FLEXIBLE(length)                                                                           \
  do {                                                                                             \
    struct {                                                                                       \
      long size;                                                                                   \
      char bytes[length];                                                                          \
    } *block = malloc(8 + 100);                                                                    \
    block->bytes[99 * one] = 1;                                                                    \
    put(block->bytes, 99);                                                                         \
  } while (0)
CASE(trailing_arrays_are_flexible, OK) {
  FLEXIBLE();
  FLEXIBLE(0);
  FLEXIBLE(1);
}

#define CONTAINER_OF(pointer, Type, member) ((Type *)((char *)(pointer) - offsetof(Type, member)))
struct Node {
  long value;
  struct Link {
    struct Link *next;
  } link, links[2];
  char name[8];
  char other[8];
  long after;
};
OPAQUE static long throughLink(struct Link *at) {
  return CONTAINER_OF(at, struct Node, link)->value;
}
OPAQUE static long throughLinks(struct Link *at) {
  return CONTAINER_OF(at, struct Node, links[1])->value;
}
OPAQUE static long throughName(char *at) {
  return ((struct Node *)(at - (size_t)&((struct Node *)0)->name))->value;
}
CASE(container_of_works, OK) {
  struct Node node = {7};
  EXPECT(throughLink(&node.link) + throughLinks(&node.links[1]) + throughName(node.name) == 21);
}
CASE(container_of_exempts_no_other_member, BOUNDS) {
  struct Node node;
  put(node.other, 8);
}
CASE(attribute_exempts_a_member_or_a_structure, OK) {
  struct {
    char bytes[4] __attribute__((cheri_no_subobject_bounds)), after[4];
  } member;
  struct __attribute__((cheri_no_subobject_bounds)) {
    char bytes[4], after[4];
  } whole;
  put(member.bytes, 7);
  put(whole.bytes, 7);
}

struct Counted {
  short count;
  int items[] __attribute__((counted_by(count)));
};
static struct Counted *counted(short count) {
  struct Counted *made = calloc(1, 400);
  made->count = count;
  return made;
}
CASE(index_past_count, BOUNDS) { counted(3)->items[3 * one] = 1; }
CASE(counted_member_passed_on, BOUNDS) { put((char *)counted(3)->items, 12); }
CASE(negative_count_is_none, BOUNDS) { sink = counted(-1)->items[0]; }
CASE(count_adds_nothing_to_the_block, BOUNDS) { put((char *)counted(1000)->items, 396); }
CASE(count_may_grow, OK) {
  struct Counted *list = counted(0);
  while (list->count < sixteen)
    list->items[list->count++] = 5;
  put((char *)list->items, 63);
  EXPECT((size_t)&((struct Counted *)0)->items == 4);
}
struct CountedBits {
  unsigned low : 6, count : 5, high : 5;
  struct {
    char spare;
    char bytes[] __attribute__((counted_by(count)));
  };
};
static struct CountedBits *countedBits(void) {
  struct CountedBits *made = memset(malloc(99), 255, 99);
  made->count = 17;
  return made;
}
CASE(index_within_count_in_bit_field, OK) { countedBits()->bytes[sixteen] = 1; }
CASE(index_past_count_in_bit_field, BOUNDS) { countedBits()->bytes[sixteen + 1] = 1; }
struct Slice {
  size_t count;
  int *items __attribute__((counted_by(count)));
};
CASE(index_past_count_of_pointer, BOUNDS) {
  struct Slice slice = {16, malloc(400)};
  slice.items[sixteen] = 1;
}
CASE(counted_pointer_can_be_freed, OK) {
  struct Slice slice = {17, malloc(400)};
  slice.items[sixteen] = 1;
  free(slice.items);
}

CASE(member_of_freed_block, REVOKED) {
  struct Record *record = fresh();
  kept = record->second;
  free(record);
  *kept = 1;
}
OPAQUE static void leak(void) {
  struct Record local;
  kept = local.second;
}
CASE(member_of_returned_local, REVOKED) {
  leak();
  *kept = 1;
}
CASE(member_of_local_is_narrowed_in_each_life, OK) {
  for (int round = 0; round < sixteen; round++) {
    struct Record local;
    put(local.second, round);
  }
}

/// Each of these outnumbers the slots that a sandbox has for derived capabilities.
enum { kMany = 1500000 };
struct Small {
  char bytes[2], after;
};
CASE(millions_of_members_of_one_block, OK) {
  struct Small *all = calloc(kMany, sizeof *all);
  for (int index = 0; index < kMany; index++) {
    kept = all[index].bytes;
    EXPECT(cheri_length_get(kept) == 2);
  }
}
CASE(members_of_millions_of_blocks, OK) {
  for (int round = 0; round < kMany; round++) {
    struct Small *each = malloc(sizeof *each);
    EXPECT(cheri_length_get(each->bytes) == 2);
    free(each);
  }
}
CASE(narrowing_pauses_while_millions_are_kept, OK) {
  struct Small *all = calloc(kMany, sizeof *all);
  char **members = malloc(kMany * sizeof *members);
  for (int index = 0; index < kMany; index++)
    members[index] = all[index].bytes;
  put(members[kMany - 1], 1);
  free(members);
  for (int index = 0; index < kMany / 4; index++)
    kept = all[index].bytes;
  EXPECT(cheri_length_get(all[kMany - 1].bytes) == 2);
}
// NOLINTEND
