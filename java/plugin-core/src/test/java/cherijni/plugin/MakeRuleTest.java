package cherijni.plugin;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.Arrays;
import org.junit.jupiter.api.Test;

class MakeRuleTest {
  @Test
  void readsContinuedLinesAndEscapedNames() {
    assertEquals(
        Arrays.asList("/my project/a.c", "/b#1.h", "/c$:.h"),
        MakeRule.prerequisites("object: /my\\ project/a.c \\\n  /b\\#1.h /c$$:.h\n"));
  }
}
