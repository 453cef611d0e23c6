// What `__builtin_cpu_supports` reads, by which libraries choose their SSE or AVX2 code. Features
// that are not listed here read as absent, and `__builtin_cpu_is` is always false.
#include <cpuid.h>
#include <stddef.h>

struct {
  unsigned vendor, type, subtype, features;
} __cpu_model;
unsigned __cpu_features2[3];

enum Report { LEAF1_ECX, LEAF1_EDX, LEAF7_EBX, REPORTS };

/// `number` is the bit that clang tests. The wide ones need the kernel to save AVX registers.
static const struct Feature {
  unsigned number;
  enum Report report;
  unsigned mask;
  bool isWide;
} features[] = {
    {0, LEAF1_EDX, bit_CMOV, false},   {1, LEAF1_EDX, bit_MMX, false},
    {2, LEAF1_ECX, bit_POPCNT, false}, {3, LEAF1_EDX, bit_SSE, false},
    {4, LEAF1_EDX, bit_SSE2, false},   {5, LEAF1_ECX, bit_SSE3, false},
    {6, LEAF1_ECX, bit_SSSE3, false},  {7, LEAF1_ECX, bit_SSE4_1, false},
    {8, LEAF1_ECX, bit_SSE4_2, false}, {9, LEAF1_ECX, bit_AVX, true},
    {10, LEAF7_EBX, bit_AVX2, true},   {14, LEAF1_ECX, bit_FMA, true},
    {16, LEAF7_EBX, bit_BMI, false},   {17, LEAF7_EBX, bit_BMI2, false},
    {18, LEAF1_ECX, bit_AES, false},   {19, LEAF1_ECX, bit_PCLMUL, false},
};

__attribute__((constructor(101), target("xsave"))) void __cpu_indicator_init(void) {
  // Libraries call this before each test, and `cpuid` is slow in a virtual machine.
  if (__cpu_model.features)
    return;
  unsigned reports[REPORTS] = {}, unused;
  __get_cpuid(1, &unused, &unused, &reports[LEAF1_ECX], &reports[LEAF1_EDX]);
  __get_cpuid_count(7, 0, &unused, &reports[LEAF7_EBX], &unused, &unused);
  bool savesWide = reports[LEAF1_ECX] & bit_OSXSAVE && (__builtin_ia32_xgetbv(0) & 6) == 6;
  for (size_t index = 0; index < sizeof features / sizeof *features; ++index) {
    struct Feature feature = features[index];
    if (reports[feature.report] & feature.mask && (savesWide || !feature.isWide))
      __cpu_model.features |= 1U << feature.number;
  }
}
