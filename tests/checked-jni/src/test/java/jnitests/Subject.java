package jnitests;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.PrintStream;
import java.lang.reflect.Field;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import outside.Outsider;

/** The Java object that each C case works on. Most of its members are used only from C. */
@SuppressWarnings({"UnusedVariable", "UnusedMethod", "FieldCanBeStatic"})
public class Subject {
  static final int CONSTANT = 29;

  static boolean staticBoolean;
  static byte staticByte;
  static char staticChar;
  static short staticShort;
  static int staticInt;
  static long staticLong;
  static float staticFloat;
  static double staticDouble;
  static String staticText;

  boolean aBoolean;
  byte aByte;
  char aChar;
  short aShort;
  int aInt;
  long aLong;
  float aFloat;
  double aDouble;

  private int hidden = 17;
  final int fixed = Integer.parseInt("23");

  String text = "text";
  Object any;
  Subject next;
  Runnable task;
  int[] ints = {1, 2, 3, 4};
  byte[] bytes = {1, 2, 3, 4, 5, 6, 7, 8};
  int[] large = new int[100_000];
  boolean[] booleans = new boolean[4];
  String[] strings = {"a", "b"};
  Object[] objects;
  ByteBuffer direct = ByteBuffer.allocateDirect(16);

  Subject() {
    for (byte i = 0; i < direct.capacity(); i++) {
      direct.put(i, i);
    }
  }

  Subject(int value) {
    this();
    if (value < 0) {
      throw new IllegalArgumentException();
    }
    aInt = value;
  }

  /** Describes all of this object's data, so that a test can tell whether any has changed. */
  String snapshot() throws IllegalAccessException {
    List<Object> values = new ArrayList<>();
    for (Field field : Subject.class.getDeclaredFields()) {
      Object value = field.get(this);
      values.add(field.getName());
      values.add(field.getName().equals("large") ? Arrays.hashCode(large) : value);
    }
    values.add(direct.hashCode());
    return Arrays.deepToString(values.toArray());
  }

  /** Makes the objects that C cannot make for itself. */
  Object make(String what) throws Exception {
    switch (what) {
      case "derived":
        return new Derived();
      case "lambda":
        return (Runnable) () -> aInt++;
      case "field hidden":
        return Subject.class.getDeclaredField("hidden");
      case "field address":
        return java.nio.Buffer.class.getDeclaredField("address");
      case "method secret":
        return Subject.class.getDeclaredMethod("secret");
      case "method getRuntime":
        return Runtime.class.getMethod("getRuntime");
      case "FromC":
      case "InCxx":
        return new String(classFile(Blank.class), ISO_8859_1)
            .replace("Blank", what)
            .getBytes(ISO_8859_1);
      case "class loader":
        return Subject.class.getClassLoader();
      case "primitive class":
        return int.class;
      case "module":
        return Class.class.getMethod("getModule").invoke(Subject.class);
      case "thread":
        return new Thread(() -> {});
      case "virtual thread":
        return Threads.virtual(() -> {});
      case "slice":
        return slice(4, 8);
      case "read-only":
        return direct.asReadOnlyBuffer();
      case "read-only slice":
        return slice(4, 8).asReadOnlyBuffer();
      case "read-only int view":
        return direct.asReadOnlyBuffer().asIntBuffer();
      case "int view":
        return direct.asIntBuffer();
      case "scratch buffer":
        return ByteBuffer.allocateDirect(4);
      case "word buffer":
        return ByteBuffer.allocateDirect(16);
      case "file descriptor":
        return new java.io.FileDescriptor();
      case "heap buffer":
        return ByteBuffer.allocate(4);
      case "unmodifiable list":
        return Collections.unmodifiableList(Arrays.asList(strings));
      case "guarded list":
        return Outsider.guardedList();
      case "idle task":
        return new IdleTask();
      case "native task":
        return new NativeTask();
      case "outsider":
        return new Outsider();
      case "stricter outsider":
        return new Outsider.Stricter();
      default:
        throw new IllegalArgumentException(what);
    }
  }

  private ByteBuffer slice(int from, int to) {
    ByteBuffer copy = direct.duplicate();
    copy.position(from).limit(to);
    return copy.slice();
  }

  private static byte[] classFile(Class<?> type) throws IOException {
    String name = "/" + type.getName().replace('.', '/') + ".class";
    try (InputStream in = type.getResourceAsStream(name)) {
      byte[] file = new byte[in.available()];
      new DataInputStream(in).readFully(file);
      return file;
    }
  }

  void collect() {
    System.gc();
  }

  String expand(String names) {
    return Folder.current().expand(names);
  }

  native void unsandboxed();

  static void perform(Runnable task) {
    task.run();
  }

  void setLong(long value) {
    aLong = value;
  }

  static int sum(byte b, char c, short s) {
    return b + c + s;
  }

  /** A compact string in the wrong form would differ from a copy of its own characters. */
  static boolean isSound(String string) {
    return string.equals(new String(string.toCharArray()));
  }

  void fail() {
    throw new Failure("from Java");
  }

  void add(int amount) {
    aInt += amount;
  }

  static void addTo(Subject subject, int amount) {
    subject.aInt += amount;
  }

  private int secret() {
    return hidden;
  }

  boolean isLocked() {
    return Thread.holdsLock(this);
  }

  String thread() {
    Thread thread = Thread.currentThread();
    return thread.getName() + (thread.isDaemon() ? ", a daemon" : "");
  }

  /** Whether these hold the one true value, and not merely one that is not zero. */
  boolean areTrue(boolean argument) {
    boolean truth = Boolean.parseBoolean("true");
    return argument == truth && aBoolean == truth && booleans[0] == truth && booleans[1] == truth;
  }

  static String join(
      boolean z,
      byte b,
      char c,
      short s,
      int i,
      long j,
      float f,
      double d,
      String text,
      float f1,
      double d2,
      float f3,
      double d4,
      float f5,
      double d6,
      float f7,
      double d8,
      float f9,
      int i10,
      long j11,
      String last) {
    return Arrays.asList(
            z, b, c, s, i, j, f, d, text, f1, d2, f3, d4, f5, d6, f7, d8, f9, i10, j11, last)
        .toString();
  }

  boolean getBoolean() {
    return aBoolean;
  }

  boolean echo(boolean value) {
    return value;
  }

  static boolean staticEcho(boolean value) {
    return value;
  }

  byte getByte() {
    return aByte;
  }

  byte echo(byte value) {
    return value;
  }

  static byte staticEcho(byte value) {
    return value;
  }

  char getChar() {
    return aChar;
  }

  char echo(char value) {
    return value;
  }

  static char staticEcho(char value) {
    return value;
  }

  short getShort() {
    return aShort;
  }

  short echo(short value) {
    return value;
  }

  static short staticEcho(short value) {
    return value;
  }

  int getInt() {
    return aInt;
  }

  int echo(int value) {
    return value;
  }

  static int staticEcho(int value) {
    return value;
  }

  long getLong() {
    return aLong;
  }

  long echo(long value) {
    return value;
  }

  static long staticEcho(long value) {
    return value;
  }

  float getFloat() {
    return aFloat;
  }

  float echo(float value) {
    return value;
  }

  static float staticEcho(float value) {
    return value;
  }

  double getDouble() {
    return aDouble;
  }

  double echo(double value) {
    return value;
  }

  static double staticEcho(double value) {
    return value;
  }

  String echo(String value) {
    return value;
  }

  static String staticEcho(String value) {
    return value;
  }

  static final class Failure extends RuntimeException {
    private static final long serialVersionUID = 1L;

    Failure(String message) {
      super(message);
    }
  }

  /** An exception that prints no trace. */
  static final class Quiet extends RuntimeException {
    private static final long serialVersionUID = 1L;

    Quiet(String message) {
      super(message);
    }

    @Override
    public void printStackTrace(PrintStream to) {
      to.println(this);
    }
  }

  static final class IdleTask implements Runnable {
    @Override
    public void run() {}
  }

  static final class NativeTask implements Runnable {
    @Override
    public native void run();
  }

  abstract static class Abstract {}

  static final class Lazy {
    static int value = Integer.parseInt("31");

    private Lazy() {}
  }

  static final class Blank {
    int value = 37;
  }
}
