// Copies of memory carry tags, whatever their size, type and alignment.
// NOLINTBEGIN: the casts and copies are the subject.
#include "support.h"

OPAQUE static int relayBytes(void *to, const void *from) {
  _Alignas(8) unsigned char storage[24];
  memcpy(storage, from, sizeof storage);
  memcpy(to, storage, sizeof storage);
  return storage[9];
}
CASE(storage_of_bytes_stays_whole_when_one_is_read, OK) {
  int *from[3] = {boxed(1), boxed(2), boxed(3)}, *to[3];
  EXPECT(relayBytes(to, from) == (unsigned char)((uintptr_t)from[1] >> 8) && *to[1] == 2);
}

CASE(copies_carry_tags_at_any_alignment, OK) {
  int *original[3] = {boxed(1), boxed(2), boxed(3)};
  char *bytes = malloc(64);
  for (int skew = 0; skew < 8; skew++) {
    int **all = calloc(3, sizeof *all), *single;
    memcpy(bytes + skew, original, sizeof original * one);
    memcpy(all, bytes + skew, sizeof original);
    memcpy(&single, bytes + skew + 8, sizeof single);
    EXPECT(*all[0] + *all[2] + *single == 6);
  }
}

CASE(packed_pointers, OK) {
  volatile struct __attribute__((packed)) {
    char byte;
    int *first, *second;
  } *record = malloc(17);
  record->first = boxed(1);
  record->second = boxed(2);
  EXPECT(*record->first + *record->second == 3);
}

OPAQUE static void swapPairs(void *left, void *right) {
  unsigned __int128 held;
  memcpy(&held, left, sizeof held);
  memcpy(left, right, sizeof held);
  memcpy(right, &held, sizeof held);
}
CASE(copies_through_wide_integers_carry_tags, OK) {
  int *boxes[4] = {boxed(1), boxed(2), boxed(3), boxed(4)};
  swapPairs(boxes, boxes + 2);
  EXPECT(*boxes[0] == 3 && *boxes[3] == 2);
}

OPAQUE static void moveWord(char *to, const char *from) {
  uint64_t word;
  memcpy(&word, from, sizeof word);
  memcpy(to, &word, sizeof word);
}
CASE(a_word_of_unknown_alignment_carries_its_tag, OK) {
  const char **pair = calloc(2, sizeof *pair);
  pair[0] = "text";
  moveWord((char *)&pair[one], (const char *)&pair[one - 1]);
  EXPECT(pair[1][3] == 't');
}

CASE(a_short_copy_carries_a_tag_from_any_place, OK) {
  for (int start = 0; start < 8; start++) {
    for (int size = 16 - start; size <= 40; size++) {
      const char **from = calloc(6, sizeof *from), **to = calloc(6, sizeof *to);
      const int last = (start + size) / 8 - 1;
      from[last] = "text";
      memcpy((char *)to + start, (char *)from + start, size * one);
      EXPECT(to[last][3] == 't');
    }
  }
}
// NOLINTEND
