// <cheriintrin.h> through the compiler. With an argument, it ends by using a dead capability.
#include <assert.h>
#include <cheriintrin.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char table[40];

static void inspects(void) {
  char *block = malloc(100);
  char local[7];
  assert(cheri_tag_get(block) && !cheri_tag_get(NULL) && cheri_is_invalid(cheri_tag_clear(block)));
  assert(cheri_base_get(block + 9) == cheri_address_get(block) && cheri_offset_get(block + 9) == 9);
  assert(cheri_length_get(block) == 100 && cheri_length_get(local) == 7);
  assert(cheri_length_get(table) == 40 && cheri_length_get("abc") == 4);
  assert(cheri_perms_get(table) & CHERI_PERM_STORE && !(cheri_perms_get("abc") & CHERI_PERM_STORE));
  assert(cheri_is_sentry(inspects) && cheri_is_unsealed(block));
  assert(cheri_is_equal_exact(cheri_offset_set(block + 50, 3), block + 3));
  assert(cheri_align_up(block + 1, 16) == block + 16 && cheri_align_down(block + 15, 16) == block);
  assert(cheri_is_aligned(block, 16) && cheri_length_get(cheri_align_up(block + 1, 16)) == 100);
  free(block);
}

static void onlyShrinks(void) {
  char *part = cheri_bounds_set(table + 8, 4);
  memcpy(part, "abc", 4);
  assert(cheri_length_get(part) == 4 && strcmp(table + 8, "abc") == 0);
  assert(cheri_is_subset(table, part) && !cheri_is_subset(part, table));
  assert(!cheri_tag_get(cheri_bounds_set(part, 5)));
  assert(cheri_length_get((char *)((uintptr_t)part + 6)) == 4);
  char *readOnly = cheri_perms_clear(part, CHERI_PERM_STORE);
  assert(*readOnly == 'a' && !(cheri_perms_get(cheri_perms_and(readOnly, -1)) & CHERI_PERM_STORE));
}

static void seals(void) {
  void *key = cheri_sealing_key_new();
  int *secret = malloc(sizeof *secret);
  int *sealed = cheri_seal(secret, key);
  assert(cheri_is_sealed(sealed) &&
         cheri_type_get(sealed) == (cheri_otype_t)cheri_address_get(key));
  assert(!cheri_tag_get(cheri_unseal(sealed, cheri_sealing_key_new())));
  free(cheri_unseal(sealed, key));
  assert(!cheri_tag_get(sealed));
}

__attribute__((noinline)) static char *partOfALocal(void) {
  char local[8] = "local";
  return cheri_bounds_set(local, 2);
}

int main(int argc, char **argv) {
  (void)argv;
  inspects();
  onlyShrinks();
  seals();
  puts("passed");
  return argc > 1 ? *partOfALocal() : 0;
}
