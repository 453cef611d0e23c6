// The functions behind the builtins of <cheri/predefined.h>.
#include <cheriintrin.h>

#define GET(name, value)                                                                           \
  long __cheri_builtin_##name(const void *c, long unused) { return (long)(value); }
#define TEST(name, value)                                                                          \
  long __cheri_builtin_##name(const void *c, const void *other) { return value; }
#define SET(name, value)                                                                           \
  const void *__cheri_builtin_##name(const void *c, long n) { return value; }
#define SEAL(name, value)                                                                          \
  const void *__cheri_builtin_##name(const void *c, const void *key) { return value; }

GET(address_get, cheri_address_get(c))
SET(address_set, cheri_address_set(c, n))
GET(offset_get, cheri_offset_get(c))
SET(offset_set, cheri_offset_set(c, n))
SET(offset_increment, (const char *)c + n)
GET(base_get, cheri_base_get(c))
GET(length_get, cheri_length_get(c))
SET(bounds_set, cheri_bounds_set(c, n))
SET(bounds_set_exact, cheri_bounds_set_exact(c, n))
GET(tag_get, cheri_tag_get(c))
SET(tag_clear, cheri_tag_clear(c))
GET(perms_get, cheri_perms_get(c))
SET(perms_and, cheri_perms_and(c, n))
SEAL(seal, cheri_seal(c, key))
SEAL(unseal, cheri_unseal(c, key))
GET(type_get, cheri_type_get(c))
GET(sealed_get, cheri_is_sealed(c))
TEST(subset_test, cheri_is_subset(c, other))
TEST(equal_exact, cheri_is_equal_exact(c, other))
