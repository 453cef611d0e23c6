package jnitests;

import static cherijni.SandboxFault.Kind.REVOKED;
import static jnitests.Faults.assertFaults;
import static jnitests.Faults.assertSays;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.CharBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.nio.file.StandardOpenOption;
import java.util.HashMap;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Java frees a direct buffer that is still reachable, as Netty and Lucene do. */
class CleanerTest {
  private Path file;
  private ByteBuffer buffer;

  @BeforeEach
  void map(@TempDir Path folder) throws IOException {
    file = folder.toRealPath().resolve("mapped");
    try (FileChannel channel =
        FileChannel.open(
            file, StandardOpenOption.CREATE, StandardOpenOption.READ, StandardOpenOption.WRITE)) {
      buffer = channel.map(FileChannel.MapMode.READ_WRITE, 0, 4096);
    }
  }

  private boolean isMapped() {
    try {
      return Files.readAllLines(Paths.get("/proc/self/maps")).stream()
          .anyMatch(line -> line.contains(file.toString()));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  static void clean(ByteBuffer buffer) {
    try {
      if (Jvm.VERSION == 8) {
        Method method = Class.forName("sun.nio.ch.DirectBuffer").getMethod("cleaner");
        Class.forName("sun.misc.Cleaner").getMethod("clean").invoke(method.invoke(buffer));
        return;
      }
      Field unsafe = Class.forName("sun.misc.Unsafe").getDeclaredField("theUnsafe");
      unsafe.setAccessible(true);
      unsafe
          .getType()
          .getMethod("invokeCleaner", ByteBuffer.class)
          .invoke(unsafe.get(null), buffer);
    } catch (ReflectiveOperationException e) {
      throw new LinkageError(e.toString(), e);
    }
  }

  @Test
  void aKeptAddressIsRevokedAndTheMemoryFreedAtOnce() {
    Keeping.keepAddress(buffer.slice());
    assertEquals(1, Keeping.increment());
    assertTrue(isMapped());
    clean(buffer);
    assertFalse(isMapped());
    assertFaults(Keeping::increment, REVOKED);
  }

  @Test
  void aCallbackCanFreeTheBuffer() {
    assertFaults(() -> Keeping.keepAddressAndCallBack(buffer, () -> clean(buffer)), REVOKED);
    assertFalse(isMapped());
  }

  @Test
  void aFreedBufferAndItsViewsAreRefused() {
    ByteBuffer view = buffer.slice().asReadOnlyBuffer();
    clean(buffer);
    assertSays(assertFaults(() -> Keeping.firstByte(buffer), REVOKED).getMessage(), "cleaner");
    assertFaults(() -> Keeping.firstByte(view), REVOKED);
    assertEquals(0, Keeping.firstByte(ByteBuffer.allocateDirect(1)));
  }

  @Test
  void aBufferThatWasUsedBeforeItWasFreedIsRefused() {
    ByteBuffer allocated = ByteBuffer.allocateDirect(64);
    assertEquals(0, Keeping.firstByte(allocated));
    clean(allocated);
    assertFaults(() -> Keeping.firstByte(allocated), REVOKED);
  }

  private static void put(Object source) {
    String type = "Ljava/nio/ByteBuffer;";
    String parameter = source instanceof byte[] ? "[B" : type;
    Keeping.callKept("java/nio/ByteBuffer", "put", "(" + parameter + ")" + type, source);
  }

  @Test
  void aFreedBufferIsRefusedAsAReceiver() {
    Keeping.keepGlobal(buffer.slice());
    put(new byte[] {7});
    assertEquals(7, buffer.get(0));
    clean(buffer);
    assertFalse(isMapped());
    assertSays(assertFaults(() -> put(new byte[] {8}), REVOKED).getMessage(), "cleaner");
    assertEquals(
        ByteOrder.BIG_ENDIAN,
        Keeping.callKept("java/nio/ByteBuffer", "order", "()Ljava/nio/ByteOrder;", null));
  }

  @Test
  @SuppressWarnings("UnnecessaryStringBuilder") // C calls its append.
  void aFreedBufferIsRefusedAsAnArgumentAndUnderItsSupertypes() {
    CharBuffer text = buffer.asCharBuffer();
    clean(buffer);
    Keeping.keepGlobal(ByteBuffer.allocate(4096));
    assertFaults(() -> put(buffer), REVOKED);
    put(ByteBuffer.allocateDirect(1));

    Keeping.keepGlobal(text);
    assertFaults(
        () -> Keeping.callKept("java/lang/Object", "toString", "()Ljava/lang/String;", null),
        REVOKED);
    Keeping.keepGlobal(new StringBuilder());
    String append = "(Ljava/lang/CharSequence;)Ljava/lang/StringBuilder;";
    assertFaults(
        () -> Keeping.callKept("java/lang/StringBuilder", "append", append, text), REVOKED);
  }

  @Test
  void aBufferIsNotFreedDuringACallThatItWasPassedTo() throws Exception {
    AtomicBoolean wasMapped = new AtomicBoolean();
    Keeping.keepGlobal(
        new HashMap<Object, Object>() {
          @Override
          public Object get(Object key) {
            clean(buffer);
            wasMapped.set(isMapped());
            return null;
          }
        });
    Keeping.callKept("java/util/Map", "get", "(Ljava/lang/Object;)Ljava/lang/Object;", buffer);
    assertTrue(wasMapped.get());
    Threads.await("the memory is freed", () -> !isMapped());
  }

  @Test
  void aThreadThatIsUsingTheBufferFaultsAndTheMemoryIsThenFreed() throws Exception {
    Future<?> user = Threads.start(() -> Keeping.incrementForEver(buffer));
    Threads.await("the thread uses the buffer", () -> buffer.getLong(0) != 0);
    clean(buffer);
    assertFaults(() -> Threads.finish(user), REVOKED);
    Threads.await("the memory is freed", () -> !isMapped());
  }
}
