// A stable merge sort, so that equal elements end up where glibc leaves them. Elements move only by
// `memcpy`, which keeps their tags.
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

struct Sort {
  /// One of these two is set.
  int (*compare)(const void *, const void *);
  int (*compareWith)(const void *, const void *, void *);
  void *argument;
  size_t width;
  /// Whether the items being merged are pointers to the elements.
  bool indirect;
  char *scratch;
};

static inline __attribute__((always_inline)) void merge(const struct Sort sort, char *items,
                                                        size_t leftCount, size_t count,
                                                        size_t width, bool indirect) {
  char *left = items, *leftEnd = items + leftCount * width;
  char *right = leftEnd, *rightEnd = items + count * width;
  char *out = sort.scratch;
  for (; left < leftEnd && right < rightEnd; out += width) {
    const void *a = indirect ? *(void **)left : left;
    const void *b = indirect ? *(void **)right : right;
    bool takeLeft =
        (sort.compare ? sort.compare(a, b) : sort.compareWith(a, b, sort.argument)) <= 0;
    memcpy(out, takeLeft ? left : right, width);
    left += takeLeft * width;
    right += !takeLeft * width;
  }
  // What is left on the right is already in place.
  size_t merged = out - sort.scratch;
  memmove(items + merged, left, leftEnd - left);
  memcpy(items, sort.scratch, merged);
}

static void mergeSort(const struct Sort *sort, char *items, size_t count) {
  if (count < 2)
    return;
  size_t half = count / 2;
  mergeSort(sort, items, half);
  mergeSort(sort, items + half * sort->width, count - half);
  if (sort->indirect)
    merge(*sort, items, half, count, sizeof(void *), true);
  else if (sort->width == 4)
    merge(*sort, items, half, count, 4, false);
  else if (sort->width == 8)
    merge(*sort, items, half, count, 8, false);
  else
    merge(*sort, items, half, count, 16, false);
}

/// Puts `*order[i]` at index `i`, one cycle of the permutation at a time.
static void permute(char *elements, size_t count, size_t width, char **order, char *spare) {
  for (size_t first = 0; first < count; ++first) {
    char *start = elements + first * width;
    if (order[first] == start)
      continue;
    memcpy(spare, start, width);
    for (size_t index = first;;) {
      char *place = elements + index * width, *source = order[index];
      order[index] = place;
      memcpy(place, source == start ? spare : source, width);
      if (source == start)
        break;
      index = (source - elements) / width;
    }
  }
}

static int compareThroughSort(const void *a, const void *b, void *context) {
  const struct Sort *sort = context;
  return sort->compare ? sort->compare(a, b) : sort->compareWith(a, b, sort->argument);
}

static void sortElements(struct Sort sort, char *elements, size_t count, size_t width) {
  if (count < 2 || !width)
    return;
  sort.indirect = width != 4 && width != 8 && width != 16;
  sort.width = sort.indirect ? sizeof(char *) : width;
  size_t needed = sort.indirect ? 2 * count * sizeof(char *) + width : count * width;
  _Alignas(16) char small[1024];
  int error = errno;
  char *memory = needed <= sizeof small ? small : malloc(needed);
  errno = error;

  if (!memory) {
    __qsort_r(elements, count, width, compareThroughSort, &sort); // musl's sorts in place.
  } else if (sort.indirect) {
    char **order = (char **)memory;
    for (size_t index = 0; index < count; ++index)
      order[index] = elements + index * width;
    sort.scratch = (char *)(order + count);
    mergeSort(&sort, memory, count);
    permute(elements, count, width, order, sort.scratch);
  } else {
    sort.scratch = memory;
    mergeSort(&sort, elements, count);
  }
  if (memory != small)
    free(memory);
}

weak void qsort(void *elements, size_t count, size_t width,
                int (*compare)(const void *, const void *)) {
  sortElements((struct Sort){.compare = compare}, elements, count, width);
}

weak void qsort_r(void *elements, size_t count, size_t width,
                  int (*compare)(const void *, const void *, void *), void *argument) {
  sortElements((struct Sort){.compareWith = compare, .argument = argument}, elements, count, width);
}
