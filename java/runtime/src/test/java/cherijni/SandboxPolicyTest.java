package cherijni;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;

class SandboxPolicyTest {
  private final SandboxPolicy.Builder builder = SandboxPolicy.builder("db");

  @Test
  void grantsAddUpAndTheLastLimitCounts() {
    assertEquals(
        "db.read = /a\ndb.read = /b\ndb.memory = 2\n",
        builder.read("/a").memory(1).read("/b").memory(2).build().toString());
  }

  @Test
  void pathCannotAddAGrant() {
    assertEquals(
        "db.read = /a\\u002c/etc\\u000adb.write=/\n",
        builder.read("/a,/etc\ndb.write=/").build().toString());
  }

  @Test
  void shortTimeoutDoesNotBecomeNone() {
    assertEquals("db.timeout = 1ms\n", builder.timeout(1, TimeUnit.NANOSECONDS).build().toString());
  }

  @Test
  void refusesWhatWouldChangeAnotherLine() {
    assertThrows(IllegalArgumentException.class, () -> SandboxPolicy.builder("a.read=/\nb"));
    assertThrows(IllegalArgumentException.class, () -> builder.set("read=/\nb", "c"));
    assertThrows(IllegalArgumentException.class, () -> builder.set("read", "/a\\"));
  }
}
