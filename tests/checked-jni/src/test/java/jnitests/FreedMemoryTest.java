package jnitests;

import static cherijni.SandboxFault.Kind.REVOKED;
import static jnitests.Faults.assertFaults;
import static jnitests.Faults.assertSays;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.nio.ByteBuffer;
import java.nio.CharBuffer;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.TreeMap;
import java.util.concurrent.Future;
import java.util.function.Supplier;
import org.junit.jupiter.api.Test;

/**
 * Java frees memory where only the agent can see it. The cases share a JVM, which has the agent.
 */
class FreedMemoryTest {
  private static final String GET = "(Ljava/lang/Object;)Ljava/lang/Object;";

  @Test
  void noSandboxReachesMemoryThatJavaHasFreed() throws Exception {
    Jvm.run(FreedMemoryTest.class, "runCases", Jvm.agent(), Raw.OPENS);
  }

  static void runCases() throws Throwable {
    freeingABlockRevokesEveryBufferOverIt();
    aFreedBufferIsRefusedEvenIfItsAddressIsInUseAgain();
    resizingABlockRevokesItAndKeepsItsContents();
    aThreadThatIsUsingABlockFaults();
    aBlockIsNotReusedWhileAThreadMayHaveItsBounds();
    theJdkReadsNoFreedBufferForASandbox();
  }

  private static void freeingABlockRevokesEveryBufferOverIt() throws Exception {
    long block = Raw.allocate(4096);
    long other = Raw.allocate(4096);
    ByteBuffer bystander = Raw.wrap(other, 4096).put(0, (byte) 5);
    ByteBuffer inside = Raw.wrap(block + 4000, 8).putInt(0, 0);
    assertEquals(5, Keeping.firstByte(bystander));
    Keeping.keepAddress(inside.slice());
    assertEquals(1, Keeping.increment());
    Raw.free(block);
    assertFaults(Keeping::increment, REVOKED);
    assertSays(assertFaults(() -> Keeping.firstByte(inside), REVOKED).getMessage(), "Unsafe");
    assertEquals(5, Keeping.firstByte(bystander));
    Raw.free(other);
  }

  private static void aFreedBufferIsRefusedEvenIfItsAddressIsInUseAgain() throws Exception {
    long block = Raw.allocate(64);
    ByteBuffer unseen = Raw.wrap(block, 64);
    ByteBuffer earlier = unseen.slice();
    Raw.free(block);
    ByteBuffer next = Raw.wrap(Raw.allocate(64), 64).put(0, (byte) 3);
    assertEquals(3, Keeping.firstByte(next));
    for (ByteBuffer freed : Arrays.asList(unseen, earlier, unseen.duplicate())) {
      assertFaults(() -> Keeping.firstByte(freed), REVOKED);
    }
  }

  private static void resizingABlockRevokesItAndKeepsItsContents() throws Exception {
    long block = Raw.reallocate(Raw.reallocate(0, 8), 64);
    Keeping.keepAddress(Raw.wrap(block + 60, 4).putInt(0, 0));
    assertEquals(1, Keeping.increment());
    long moved = Raw.reallocate(block, 1 << 20);
    assertFaults(Keeping::increment, REVOKED);
    Keeping.keepAddress(Raw.wrap(moved + 60, 4));
    assertEquals(2, Keeping.increment());
    assertEquals(0, Raw.reallocate(moved, 0));
    assertFaults(Keeping::increment, REVOKED);
  }

  private static void aThreadThatIsUsingABlockFaults() throws Exception {
    long block = Raw.allocate(8);
    ByteBuffer count = Raw.wrap(block, 8).putLong(0, 0);
    Future<?> user = Threads.start(() -> Keeping.incrementForEver(count));
    Threads.await("the thread uses the buffer", () -> count.getLong(0) != 0);
    Raw.free(block);
    assertFaults(() -> Threads.finish(user), REVOKED);
  }

  private static void aBlockIsNotReusedWhileAThreadMayHaveItsBounds() throws Throwable {
    long block = Raw.allocate(64);
    Keeping.keepAddress(Raw.wrap(block, 64));
    LoadTest.whileAnotherThreadComputes(
        () -> {
          Raw.free(block);
          for (int i = 0; i < 100; i++) {
            assertNotEquals(block, Raw.allocate(64));
          }
        });
  }

  private static Object print(Object object) {
    Keeping.keepGlobal(object);
    return Keeping.callKept("java/lang/Object", "toString", "()Ljava/lang/String;", null);
  }

  private static Object lookUp(Object map, Object key) {
    Keeping.keepGlobal(map);
    return Keeping.callKept("java/util/Map", "get", GET, key);
  }

  private static void theJdkReadsNoFreedBufferForASandbox() {
    ByteBuffer buffer = ByteBuffer.allocateDirect(2).putChar(0, 'a');
    ByteBuffer same = ByteBuffer.allocate(2).putChar(0, 'a');
    List<CharBuffer> text = Collections.singletonList(buffer.asCharBuffer());
    CharBuffer wrapper = CharBuffer.wrap(buffer.asCharBuffer());
    List<ByteBuffer> key = Collections.singletonList(buffer.slice());
    HashMap<Object, String> hashed = new HashMap<>(Collections.singletonMap(key, "found"));
    TreeMap<ByteBuffer, String> sorted = new TreeMap<>(Collections.singletonMap(buffer, "found"));
    List<Supplier<Object>> reads =
        Arrays.asList(
            () -> print(text),
            () -> print(wrapper),
            () -> lookUp(hashed, key),
            () -> lookUp(hashed, Collections.singletonList(same)),
            () -> lookUp(sorted, same));
    assertEquals(
        Arrays.asList("[a]", "a", "found", "found", "found"),
        Arrays.asList(reads.stream().map(Supplier::get).toArray()));
    CleanerTest.clean(buffer);
    for (Supplier<Object> read : reads) {
      assertSays(assertThrows(IllegalStateException.class, read::get).getMessage(), "freed");
    }
    assertEquals("[b]", print(Collections.singletonList(CharBuffer.wrap("b"))));
  }
}
