package cherijni.demo;

/** Calls sum.c through plain JNI with a wrong length, which this JVM will not survive. */
final class PlainSum {
  private PlainSum() {}

  private static native int sumArray(int[] values, int length);

  public static void main(String[] args) {
    System.loadLibrary("sum");
    System.out.println(sumArray(new int[] {1, 2, 3, 4}, Integer.MAX_VALUE));
  }
}
