package jnitests;

import java.lang.reflect.Constructor;
import java.lang.reflect.Field;
import java.nio.ByteBuffer;
import java.util.Arrays;

/** Memory from {@code Unsafe}, and buffers over it with no cleaner, as Netty makes them. */
final class Raw {
  /** The option that {@link #wrap} needs. On JDK 8 it is one with no effect. */
  static final String OPENS =
      Jvm.VERSION == 8 ? "-Dsuites.unused" : "--add-opens=java.base/java.nio=ALL-UNNAMED";

  private Raw() {}

  static long allocate(long size) throws ReflectiveOperationException {
    return (Long) call("allocateMemory", size);
  }

  static long reallocate(long address, long size) throws ReflectiveOperationException {
    return (Long) call("reallocateMemory", address, size);
  }

  static void free(long address) throws ReflectiveOperationException {
    call("freeMemory", address);
  }

  static ByteBuffer wrap(long address, int size) throws ReflectiveOperationException {
    Constructor<?> constructor =
        Class.forName("java.nio.DirectByteBuffer")
            .getDeclaredConstructor(long.class, Jvm.VERSION >= 21 ? long.class : int.class);
    constructor.setAccessible(true);
    return (ByteBuffer) constructor.newInstance(address, size);
  }

  private static Object call(String name, Object... arguments) throws ReflectiveOperationException {
    Field unsafe = Class.forName("sun.misc.Unsafe").getDeclaredField("theUnsafe");
    unsafe.setAccessible(true);
    Class<?>[] types = new Class<?>[arguments.length];
    Arrays.fill(types, long.class);
    return unsafe.getType().getMethod(name, types).invoke(unsafe.get(null), arguments);
  }
}
