package cherijni;

import static org.junit.jupiter.api.Assertions.assertEquals;

import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class JniNamesTest {
  static final class Nested {
    native long[] _under_score(int number, String[][] names, boolean flag);
  }

  @Test
  void manglesAsJavacDoes() {
    Declaration method = Declarations.nativeMethodsOf(Nested.class).get(0).declaration;
    String name = "Java_cherijni_JniNamesTest_00024Nested__1under_1score";
    assertEquals(name, JniNames.shortName(method));
    assertEquals(name + "__I_3_3Ljava_lang_String_2Z", JniNames.longName(method));
    assertEquals("(I[[Ljava/lang/String;Z)[J", method.signature());
    assertEquals(Nested.class.getName(), JniNames.classOf(JniNames.longName(method)));
  }

  @ParameterizedTest
  @CsvSource({
    "Java_Sum_add, Sum",
    "Java_Sum_add__, Sum",
    "Java_Sum_add___3I, Sum",
    "Java_a_b_C_m__La_b_D_2, a.b.C",
    "Java_a_1b__1C__1m, a_b._C",
    "Java_p__000c9t_000e9_m, p.Été",
    "Java_p_C_00g24_m,",
    "Java_p_C_m_0,",
    "Java_alone,",
    "JNI_OnLoad,"
  })
  void findsTheClassOfASymbol(String symbol, String className) {
    assertEquals(className, JniNames.classOf(symbol));
  }
}
