package cherijni;

import static org.junit.jupiter.api.Assertions.assertEquals;

import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class LibraryNamesTest {
  @ParameterizedTest
  @CsvSource({
    "libz.so, libz.so, true",
    "libz.so, libz.so.1, false",
    "*z*.so, a-libz-1.so, true",
    "lib*b.so, lib.so, false",
    "*a*b*, ba, false"
  })
  void starMatchesAnyRun(String pattern, String fileName, boolean matches) {
    assertEquals(matches, LibraryNames.matches(pattern, fileName));
  }

  @ParameterizedTest
  @CsvSource({
    "sum, libsum.so, true",
    "sum, libsum.so.1.2, true",
    "sum, sum4711.so, true",
    "sum, libsum4711.tmp, true",
    "sum, libsum.so4711.tmp, true",
    "sqlitejdbc, sqlite-3.50.2.0-9f1c2d3e-libsqlitejdbc.so, true",
    "zstd-jni, libzstd-jni-1.5.7-34711.so, true",
    "sum, libsummary.so, false",
    "sum, libchecksum.so, false",
    "z, libz3.so, false",
    "z, libzstd.so, false"
  })
  void recognisesATemporaryCopy(String name, String fileName, boolean matches) {
    assertEquals(matches, LibraryNames.isNamedAfter(name, fileName));
  }
}
