package cherijni.jars;

import cherijni.Sandboxes;
import java.lang.reflect.Field;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.Arrays;

/**
 * Runs the tests of the TJUnitTest in TurboJPEG's jar. Its own main cannot: it stops at
 * overflowTest, which is newer than the glue and fails in a plain build too.
 */
final class TurboJpegSuite {
  private static final int SUBSAMPLINGS = 6;
  private static final int GRAY = 3;

  private final Class<?> suite = Class.forName("TJUnitTest");

  private TurboJpegSuite() throws ClassNotFoundException {}

  public static void main(String[] args) throws ReflectiveOperationException {
    Class<?> natives = Class.forName("org.libjpegturbo.turbojpeg.TJ");
    System.err.println("sandboxed: " + Sandboxes.isSandboxed(natives));
    new TurboJpegSuite().run(System.getProperty("mode"));
  }

  private void run(String mode) throws ReflectiveOperationException {
    if (mode.equals("sizes")) {
      call("bufSizeTest");
    }
    field("doYUV").set(null, mode.equals("yuv"));
    field("bi").set(null, mode.equals("images"));
    if (mode.equals("yuv")) {
      // There is no YUV form of CMYK.
      ((int[]) field("FORMATS_4BYTE").get(null))[4] = -1;
    }
    for (int subsampling = 0; subsampling < SUBSAMPLINGS; subsampling++) {
      String suffix = mode.equals("images") ? "BI" : "";
      call("doTest", 35, 39, field("FORMATS_3BYTE" + suffix).get(null), subsampling, "test");
      if (subsampling == GRAY) {
        call("doTest", 41, 35, field("FORMATS_GRAY" + suffix).get(null), subsampling, "test");
      } else {
        call("doTest", 39, 41, field("FORMATS_4BYTE" + suffix).get(null), subsampling, "test");
      }
    }
    if (mode.equals("pixels")) {
      try {
        call("overflowTest");
      } catch (InvocationTargetException e) {
        System.out.println("overflowTest: " + e.getCause());
      }
    }
    System.exit(field("exitStatus").getInt(null));
  }

  private Field field(String name) throws NoSuchFieldException {
    Field field = suite.getDeclaredField(name);
    field.setAccessible(true);
    return field;
  }

  private void call(String name, Object... arguments) throws ReflectiveOperationException {
    Method method =
        Arrays.stream(suite.getDeclaredMethods())
            .filter(candidate -> candidate.getName().equals(name))
            .findAny()
            .orElseThrow(NoSuchMethodException::new);
    method.setAccessible(true);
    method.invoke(null, arguments);
  }
}
