// Strings in blocks of exactly their size, where any over-read is a fault.
#include "check.h"

#include <ctype.h>
#include <fnmatch.h>
#include <iconv.h>
#include <locale.h>
#include <regex.h>
#include <string.h>
#include <strings.h>
#include <sys/mman.h>
#include <wchar.h>

enum { LONGEST = 170 };

static char *letters(size_t length) {
  char *text = malloc(length + 1);
  for (size_t index = 0; index < length; ++index)
    text[index] = (char)('a' + index % 26);
  text[length] = '\0';
  return OPAQUE(text);
}

TEST(searchesStopAtTheEndOfEveryLengthAndOffset) {
  for (size_t size = 0; size < LONGEST; ++size) {
    char *block = letters(size);
    for (size_t offset = 0; offset <= size; ++offset) {
      char *text = block + offset;
      size_t length = size - offset;
      CHECK(strlen(text) == length);
      CHECK(strnlen(text, 1000) == length && strnlen(text, length / 2) == length / 2);
      CHECK(!strchr(text, '!') && !strrchr(text, '!') && !strstr(text, "abcde!"));
      CHECK(strchr(text, OPAQUE(0)) == text + length && strchrnul(text, '!') == text + length);
      CHECK(!memchr(text, 0, length) && memchr(text, 0, 1000) == text + length);
      CHECK(strcspn(text, "!") == length);
    }
    free(block);
  }
}

TEST(searchesFindTheFirstMatchWithinTheirLimit) {
  for (size_t at = 0; at < LONGEST; ++at) {
    char *text = letters(LONGEST);
    text[at] = text[LONGEST - 1] = '\xe9';
    CHECK(strchr(text, 0xe9) == text + at && strchr(text, '\xe9') == text + at);
    CHECK(memchr(text, 0x1e9, at + 1) == text + at && !memchr(text, 0xe9, at));
    free(text);
  }
}

TEST(backwardSearchesFindTheLastMatch) {
  for (size_t length = 1; length < LONGEST; ++length) {
    char *text = letters(length);
    for (size_t at = 0; at < length; ++at) {
      text[at] = '\xe9';
      CHECK(memrchr(text, 0xe9, length) == text + at && strrchr(text, 0xe9) == text + at);
      CHECK(memrchr(text, 0xe9, at) == (at ? text + at - 1 : NULL));
    }
    free(text);
  }
}

TEST(spansEndAtAnyByteOfTheirSet) {
  const char *all = "\xe9,;:!?";
  for (size_t at = 0; at < LONGEST; ++at) {
    char *text = letters(LONGEST);
    for (size_t count = 0; count <= strlen(all); ++count) {
      char *set = strndup(all, count);
      for (size_t member = 0; all[member]; ++member) {
        text[at] = all[member];
        CHECK(strcspn(text, set) == (member < count ? at : LONGEST));
      }
      free(set);
    }
    free(text);
  }
}

static int sign(int number) { return (number > 0) - (number < 0); }

TEST(onlyLettersCompareWithoutTheirCase) {
  const size_t lengths[] = {1, 2, 9, 40, 150};
  for (size_t each = 0; each < sizeof lengths / sizeof *lengths; ++each) {
    size_t length = lengths[each];
    char *left = letters(length), *right = letters(length);
    for (size_t index = 0; index < length; ++index)
      right[index] = (char)toupper(right[index]);
    for (int a = 0; a < 256; ++a)
      for (int b = 0; b < 256; ++b) {
        left[length - 1] = (char)a;
        right[length - 1] = (char)b;
        CHECK(sign(strcasecmp(left, right)) == sign(tolower(a) - tolower(b)));
        CHECK(strncasecmp(left, right, length - 1) == 0);
      }
    free(left);
    free(right);
  }
}

TEST(scansCarryOnAcrossPages) {
  char *left = aligned_alloc(4096, 8192), *right = aligned_alloc(4096, 8192);
  memset(left, 'x', 8192);
  memset(right, 'x', 8192);
  for (size_t before = 0; before < LONGEST; ++before)
    for (size_t length = 0; length < LONGEST; ++length) {
      char *text = left + 4096 - before, *other = right + 4096 - 21;
      text[length] = '\0';
      CHECK(strlen(text) == length && strcmp(text, other) < 0);
      CHECK(memcmp(text, other, length) == 0 && memcmp(other, text, length + 1) > 0);
      text[length] = 'x';
    }
  free(left);
  free(right);
}

TEST(comparisonsOrderByTheFirstUnsignedDifference) {
  for (size_t length = 1; length < LONGEST; ++length) {
    char *low = letters(length), *high = letters(length), *longer = letters(length + 20);
    CHECK(strcmp(low, high) == 0 && strncmp(low, high, 1000) == 0);
    CHECK(strcmp(low, longer) < 0 && strncmp(longer, low, length) == 0);
    for (size_t at = length; at--;) {
      high[at] = '\xf0';
      CHECK(strcmp(low, high) < 0 && memcmp(high, low, length) > 0);
      CHECK(strncmp(low, high, at) == 0 && memcmp(low, high, at) == 0);
      high[at] = 1;
    }
    free(low);
    free(high);
    free(longer);
  }
}

TEST(scansDoNotEnterThePageAfterTheirEnd) {
  char *pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(pages != MAP_FAILED);
  memset(pages, 'x', 4095);
  CHECK(mprotect(pages + 4096, 4096, PROT_NONE) == 0);
  for (size_t length = 0; length < LONGEST; ++length)
    CHECK(strlen(pages + 4095 - length) == length);
  CHECK(munmap(pages, 8192) == 0);
}

TEST(copiesFitBlocksOfExactlyTheirSize) {
  for (size_t length = 0; length < LONGEST; ++length) {
    char *from = letters(length), *to = malloc(length + 1), *padded = letters(length + 9);
    CHECK(stpcpy(to, from) == to + length && strcmp(to, from) == 0);
    CHECK(stpncpy(padded, from, length + 9) == padded + length && padded[length + 8] == '\0');
    CHECK(memccpy(to, from, 0, 1000) == to + length + 1 && !memccpy(to, from, '!', length));
    CHECK(strlcpy(to, from, length / 2 + 1) == length && strlen(to) == length / 2);
    free(from);
    free(to);
    free(padded);
  }
}

TEST(wideConversionsStopAtTheEnd) {
  for (size_t length = 0; length < 12; ++length) {
    char *text = letters(length);
    wchar_t wide[32];
    CHECK(setlocale(LC_CTYPE, "C.UTF-8"));
    CHECK(mbstowcs(NULL, text, 0) == length && mbstowcs(wide, text, 32) == length);
    CHECK(wcslen(wide) == length && wcstombs(NULL, wide, 0) == length);
    free(text);
  }
  wchar_t euro;
  CHECK(mbtowc(&euro, "\xe2\x82\xac", 3) == 3 && euro == 0x20ac);
  CHECK(setlocale(LC_CTYPE, "C"));
}

TEST(iconvConvertsBetweenEncodings) {
  char input[] = "caf\xe9", output[8] = "", *from = input, *to = output;
  size_t left = 4, room = sizeof output;
  iconv_t converter = iconv_open("UTF-8", "ISO-8859-1");
  CHECK(iconv(converter, &from, &left, &to, &room) == 0 && strcmp(output, "caf\xc3\xa9") == 0);
  iconv_close(converter);
}

TEST(patternsMatch) {
  regex_t pattern;
  regmatch_t groups[3];
  CHECK(regcomp(&pattern, "([a-z]+)@([[:alnum:].]{2,})$", REG_EXTENDED) == 0);
  CHECK(regexec(&pattern, "to: duke@example.org", 3, groups, 0) == 0);
  CHECK(groups[1].rm_so == 4 && groups[2].rm_eo == 20);
  regfree(&pattern);
  CHECK(regcomp(&pattern, "\\(ab*\\)c\\1", 0) == 0);
  CHECK(regexec(&pattern, "abbcabb", 0, NULL, 0) == 0 && regexec(&pattern, "abbca", 0, NULL, 0));
  regfree(&pattern);
  CHECK(fnmatch("lib*.[sa]o", "libsum.so", 0) == 0 && fnmatch("*.c", "c", 0) == FNM_NOMATCH);
}
