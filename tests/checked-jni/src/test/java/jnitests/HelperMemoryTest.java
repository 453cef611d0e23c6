package jnitests;

import static cherijni.SandboxFault.Kind.BOUNDS;
import static cherijni.SandboxFault.Kind.CRASH;
import static jnitests.Faults.assertFaults;
import static jnitests.Faults.assertSays;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.FileInputStream;
import java.io.RandomAccessFile;
import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.util.Arrays;
import java.util.Random;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A helper process has copies of Java's arrays and buffers, and correct code cannot tell. */
@SuppressWarnings("EnumOrdinal")
class HelperMemoryTest {
  private static final int INCREMENT = 0;

  private static void useInJava(Prebuilt.Use how, byte[] bytes, int offset, int length) {
    if (how == Prebuilt.Use.COPY_BY_PIPE) {
      System.arraycopy(bytes, offset, bytes, offset + length / 2, length / 2);
      return;
    }
    for (int i = offset; i < offset + length; i++) {
      bytes[i]++;
    }
  }

  private static byte[] contents(ByteBuffer buffer) {
    byte[] bytes = new byte[buffer.capacity()];
    buffer.duplicate().get(bytes);
    return bytes;
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 1000, 5003, 122_880, 122_881, 3_000_001})
  @Policy
  void anySliceGivesWhatJavaWould(int size) {
    Random random = new Random(size);
    byte[] expected = new byte[size];
    random.nextBytes(expected);
    byte[] critical = expected.clone();
    byte[] elements = expected.clone();
    ByteBuffer buffer = ByteBuffer.allocateDirect(size);
    buffer.duplicate().put(expected);
    for (int round = 0; round < 30; round++) {
      Prebuilt.Use how = Prebuilt.Use.values()[round % 3];
      int longest = how == Prebuilt.Use.COPY_BY_PIPE ? Math.min(size, 60_000) : size;
      int length = round < 3 ? longest : 1 + random.nextInt(longest);
      int offset = random.nextInt(size - length + 1);
      useInJava(how, expected, offset, length);
      Prebuilt.useCritical(how.ordinal(), critical, offset, length);
      Prebuilt.useElements(how.ordinal(), elements, offset, length);
      Prebuilt.useBuffer(how.ordinal(), buffer, offset, length);
    }
    assertArrayEquals(expected, critical);
    assertArrayEquals(expected, elements);
    assertArrayEquals(expected, contents(buffer));
  }

  @ParameterizedTest
  @ValueSource(ints = {100, 200_000})
  @Policy
  void threadsThatOwnNeighbouringBytesLoseNoStore(int size) throws Exception {
    int threads = 4;
    int share = 13;
    byte rounds = 100;
    byte[] array = new byte[size];
    ByteBuffer buffer = ByteBuffer.allocateDirect(size);
    AtomicInteger next = new AtomicInteger();
    Threads.inParallel(
        threads,
        () -> {
          int offset = next.getAndAdd(share);
          for (int round = 0; round < rounds; round++) {
            Prebuilt.useCritical(INCREMENT, array, offset, share);
            Prebuilt.useBuffer(INCREMENT, buffer, offset, share);
          }
          return null;
        });
    byte[] expected = new byte[size];
    Arrays.fill(expected, 0, threads * share, rounds);
    assertArrayEquals(expected, array);
    assertArrayEquals(expected, contents(buffer));
  }

  @Test
  @Policy("memory = 8m")
  void aCriticalArrayMayBeLargerThanTheHelpersMemory() {
    byte[] array = new byte[160 << 20];
    Prebuilt.useCritical(INCREMENT, array, 0, array.length);
    for (int i = 0; i < array.length; i += 4093) {
      assertEquals(1, array[i]);
    }
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 1_000_000})
  @Policy
  void elementsAreACopyFromTheMomentOfTheirGet(int size) {
    byte[] array = new byte[size];
    array[size - 1] = 5;
    assertEquals(5, Prebuilt.lastElementAfter(array, () -> array[size - 1] = 6));
    assertEquals(5, array[size - 1]);
  }

  @Test
  @Policy
  void anArrayThatCameWithTheCallIsReadAgainAfterJavaHasRun() {
    byte[] array = {1};
    assertEquals(1, Prebuilt.firstByteAfter(array, null));
    assertEquals(2, Prebuilt.firstByteAfter(array, () -> array[0] = 2));
  }

  @Test
  @Policy
  void aBuffersAddressIsKeptAcrossCalls() {
    ByteBuffer buffer = ByteBuffer.allocateDirect(8);
    Prebuilt.keepBuffer(buffer);
    buffer.put(0, (byte) 10);
    assertEquals(23, Prebuilt.incrementKept(() -> buffer.put(0, (byte) (2 * buffer.get(0)))));
    assertEquals(23, buffer.get(0));
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  @Policy
  void aKeptAddressWorksWhileAnotherCallHasThePages(boolean isInSystemCall) throws Exception {
    ByteBuffer buffer = ByteBuffer.allocateDirect(8);
    Prebuilt.keepBuffer(buffer);
    int pipe = Prebuilt.openPipe();
    int pid = Prebuilt.pid();
    Thread other =
        new Thread(
            isInSystemCall
                ? () -> Prebuilt.readInto(buffer, 1, pipe)
                : () -> Prebuilt.incrementAndWait(buffer, pipe));
    other.start();
    Threads.await("it waits", () -> Processes.hasThreadInRead(pid, pipe));
    byte expected = (byte) (isInSystemCall ? 2 : 3);
    assertEquals(expected, Prebuilt.incrementKept(null));
    assertEquals(expected, buffer.get(0));
    buffer.put(0, (byte) 10);
    assertEquals(12, Prebuilt.incrementKept(null));
    Prebuilt.writeByte(pipe + 1, (byte) 7);
    other.join();
    assertEquals(12, buffer.get(0));
    assertEquals(isInSystemCall ? 7 : 0, buffer.get(1));
  }

  @Test
  @Policy
  void aThreadThatWaitsInASystemCallHidesNoChangeToItsBuffer() throws Exception {
    ByteBuffer buffer = ByteBuffer.allocateDirect(1 << 20);
    int pipe = Prebuilt.openPipe();
    Thread reader = new Thread(() -> Prebuilt.readInto(buffer, 0, pipe));
    reader.start();
    Threads.await("it waits", () -> Processes.hasThreadInRead(Prebuilt.pid(), pipe));
    for (int offset : new int[] {1, 500_000}) {
      for (byte value : new byte[] {10, 20, 30}) {
        buffer.put(offset, value);
        Prebuilt.useBuffer(INCREMENT, buffer, offset, 1);
        assertEquals(value + 1, buffer.get(offset));
      }
    }
    Prebuilt.writeByte(pipe + 1, (byte) 7);
    reader.join();
    assertEquals(7, buffer.get(0));
  }

  @Test
  @Policy
  void aFileDescriptorCanBeDelegatedAfterABufferHasBeenUsed() throws Exception {
    Prebuilt.useBuffer(INCREMENT, ByteBuffer.allocateDirect(1), 0, 1);
    try (FileInputStream input = new FileInputStream(Folder.current().expand("@/secret"))) {
      assertEquals('s', Prebuilt.readDescriptor(input.getFD()));
    }
  }

  @Test
  @Policy
  void aFileThatJavaHasMappedCanBeSynced() throws Exception {
    try (RandomAccessFile file =
        new RandomAccessFile(Folder.current().expand("@/output/file"), "rw")) {
      ByteBuffer mapped = file.getChannel().map(FileChannel.MapMode.READ_WRITE, 0, 1);
      assertEquals(0, Prebuilt.storeAndSync(mapped, (byte) 'x'));
      assertEquals('x', file.read());
    }
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 200_000})
  @Policy
  void storesToANewArrayKeepTheirOrder(int length) {
    assertEquals(2, Prebuilt.setThenIncrement(length)[0]);
  }

  @Test
  @Policy("arrays = copy; memory = 8m")
  void aSliceIsWrittenBackWithNoCopyOfTheWholeArray() {
    long[] array = new long[28 << 20];
    Arrays.fill(array, 1000, 1006, 5);
    Prebuilt.negateEveryThird(array, 1000, 2);
    assertArrayEquals(new long[] {0, -5, 5, 5, -5, 5, 5, 0}, Arrays.copyOfRange(array, 999, 1007));
  }

  @Test
  @Policy
  void aBufferOverAConstantGivesItsAddressBack() {
    assertTrue(Prebuilt.aConstantKeepsItsAddress());
  }

  @Test
  @Policy
  void oneLiveBufferKeepsOnlyItsOwnPartOfAnEndedHelper() throws Exception {
    ByteBuffer small = Prebuilt.lendFilled(100);
    ByteBuffer[] large = {Prebuilt.lendFilled(32 << 20)};
    try (RandomAccessFile memory = Processes.openMemoryOf(Prebuilt.pid())) {
      long address = Addresses.addressOf(large[0]) + (16 << 20);
      assertFaults(() -> Prebuilt.crash(Prebuilt.Crash.STORE), CRASH);
      assertEquals(1, large[0].get(16 << 20));
      assertEquals(1, Processes.byteAt(memory, address));
      large[0] = null;
      Threads.awaitCollecting("it is freed", () -> Processes.byteAt(memory, address) == 0);
    }
    assertEquals(1, small.get(99));
  }

  @Test
  @Policy
  void muchMemoryThatDeadBuffersKeepIsCollectedBeforeTheNextHelperStarts() throws Exception {
    WeakReference<ByteBuffer> buffer = new WeakReference<>(Prebuilt.lendFilled(300 << 20));
    Threads.await(
        "it is collected",
        () -> {
          assertFaults(() -> Prebuilt.crash(Prebuilt.Crash.STORE), CRASH);
          return buffer.get() == null;
        });
    assertEquals(1, Prebuilt.count());
  }

  @Test
  @Policy
  void aStalePointerFindsNoMemoryWhereTheHeapIsUnused() {
    assertFaults(Prebuilt::readUnusedHeap, CRASH);
  }

  @Test
  @Tag("stress")
  @Policy
  void aLongRunOfNewBuffersDoesNotFillTheHelperOrCloseAKeptOne() {
    ByteBuffer kept = ByteBuffer.allocateDirect(1);
    Prebuilt.keepBuffer(kept);
    Prebuilt.incrementKept(null);
    ByteBuffer whole = ByteBuffer.allocateDirect(70_000);
    for (int i = 0; i < whole.capacity(); i++) {
      ByteBuffer rest = whole.duplicate();
      ((java.nio.Buffer) rest).position(i).limit(i + 1);
      Prebuilt.useBuffer(INCREMENT, rest.slice(), 0, 1);
    }
    byte[] ones = new byte[whole.capacity()];
    Arrays.fill(ones, (byte) 1);
    assertArrayEquals(ones, contents(whole));
    assertEquals(4, Prebuilt.incrementKept(null));
    assertEquals(4, kept.get(0));
  }

  @ParameterizedTest
  @ValueSource(strings = {"HEAP", "VARIABLE", "STACK", "MAPPING"})
  @Policy
  void javaSharesAnyMemoryOfTheLibrarys(String place) {
    for (byte value = 1; value < 3; value++) {
      assertEquals(10_000, Prebuilt.lend(Prebuilt.Place.valueOf(place).ordinal(), value).limit());
    }
  }

  @Test
  @Policy
  void aBufferOutlivesTheHelperThatMadeIt() throws Exception {
    int pid = Prebuilt.pid();
    ByteBuffer buffer = Prebuilt.lend(Prebuilt.Place.HEAP.ordinal(), (byte) 4);
    assertFaults(() -> Prebuilt.crash(Prebuilt.Crash.STORE), CRASH);
    Threads.await("the old helper is reaped", () -> Processes.status(pid).length == 0);
    Prebuilt.useBuffer(INCREMENT, buffer, buffer.limit() - 1, 1);
    assertEquals(9, buffer.get(buffer.limit() - 1));
  }

  @ParameterizedTest
  @ValueSource(ints = {20, 200_004})
  @Policy
  void anOverflowNeverReachesJava(int size) {
    byte[] array = new byte[size];
    assertFaults(() -> Prebuilt.useElements(INCREMENT, array, size, 1), BOUNDS);
    assertFaults(() -> Prebuilt.useCritical(INCREMENT, array, -1, 1), BOUNDS);
    assertSays(
        assertFaults(() -> Prebuilt.useCritical(INCREMENT, array, 0, size + 64), CRASH)
            .getMessage(),
        "outside a Java array");
    assertArrayEquals(new byte[size], array);
  }
}
