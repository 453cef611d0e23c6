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
    "epoll_x86_64, libepoll_x86_648301274512.so, true",
    "sum, libsummary.so, false",
    "sum, libchecksum.so, false",
    "z, libz3.so, false",
    "z, libzstd.so, false"
  })
  void recognisesATemporaryCopy(String name, String fileName, boolean matches) {
    assertEquals(matches, LibraryNames.isNamedAfter(name, fileName));
    assertEquals(matches, LibraryNames.namesOf(fileName).contains(name));
  }

  @ParameterizedTest
  @CsvSource({
    "libsum.so, sum",
    "libz3.so.4, z3",
    "libmy_library.so, my_library",
    "libsecp256k1.so, secp256k1",
    "librocksdbjni8301274512.so, rocksdbjni",
    "libzstd-jni-1.5.7-34711.so, zstd-jni",
    "jna8301274512.tmp, jna",
    "libsum-fe1c2d3e-0b1a-4c2d-9e8f-0123456789ab.so, sum",
    "libsum4e1c2d3e-0b1a-4c2d-9e8f-0123456789ab.so, sum",
    "sqlite-3.50.2.0-9f1c2d3e-libsqlitejdbc.so, sqlitejdbc",
    "0b1a4c2d9e8flibsum.so, sum",
    "8301274512.tmp,",
    "fe1c2d3e-0b1a-4c2d-9e8f-0123456789ab.so,",
    "libx7k2p9q.so,",
    "my library.so,"
  })
  void stemLeavesOutWhatChangesBetweenRuns(String fileName, String stem) {
    assertEquals(stem, LibraryNames.stemOf(fileName));
  }
}
