package jnitests;

import static cherijni.SandboxFault.Kind.BOUNDS;
import static cherijni.SandboxFault.Kind.PERMISSION;
import static cherijni.SandboxFault.Kind.REVOKED;
import static cherijni.SandboxFault.Kind.TAG;
import static java.nio.charset.StandardCharsets.UTF_8;
import static jnitests.Faults.assertFaults;
import static jnitests.Faults.assertSays;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import cherijni.Sandbox;
import cherijni.Sandboxes;
import java.io.File;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.FutureTask;
import java.util.jar.JarEntry;
import java.util.jar.JarOutputStream;
import javax.tools.ToolProvider;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Java passes the addresses of its own memory, and C casts them. */
@Sandbox(SandboxClass = "probe")
class OffHeapTest {
  private static final int MIB = 1 << 20;

  static {
    Sandboxes.bind(OffHeapTest.class);
  }

  static native void fill(long address, int size, byte value);

  /** Returns the length of the bounds that a cast finds. */
  static native long lengthAt(long address);

  static native void keep(long address);

  static native int incrementKept();

  private static native ByteBuffer wrap(long address, int size);

  private static ByteBuffer allocate(int size) {
    return Sandboxes.allocate("probe", size);
  }

  @Test
  void aCastFindsTheExactBoundsOfTheWholeBlock() {
    ByteBuffer buffer = allocate(100);
    ByteBuffer next = allocate(100);
    long address = Sandboxes.address(buffer);
    // The address of a slice has gone to Java too, and must not narrow what a cast finds.
    assertEquals(address + 8, Keeping.addressOf(LoadTest.part(buffer, 8, 4)));
    assertEquals(100, lengthAt(address + 9));
    fill(address + 1, 99, (byte) 7);
    assertSays(
        assertFaults(() -> fill(address, 101, (byte) 8), BOUNDS).getMessage(), "off-heap block");
    assertFaults(() -> fill(address + 100, 1, (byte) 8), BOUNDS);
    assertEquals(0, buffer.get(0));
    assertEquals(7, buffer.get(99));
    assertEquals(0, next.get(0));
  }

  @Test
  void javaOwnsTheMemoryAcrossRestartsAndScopes() {
    ByteBuffer buffer = allocate(8).put(0, (byte) 5);
    long address = Sandboxes.address(buffer.asIntBuffer());
    assertFaults(() -> Keeping.close(address), PERMISSION);
    Sandboxes.resetGlobalSandbox("probe");
    assertEquals(5, Keeping.read(address, 0));
    assertEquals(5, Keeping.readInMethodScope(address));
    assertEquals(5, Keeping.readInMethodScope(address));
    assertEquals(5, Keeping.firstByte(buffer));
  }

  @Test
  void aUseAfterFreeFaults() {
    ByteBuffer buffer = allocate(4096);
    long address = Sandboxes.address(buffer);
    keep(address);
    assertEquals(1, incrementKept());
    CleanerTest.clean(buffer);
    List<ByteBuffer> later = new ArrayList<>();
    for (int i = 0; i < 1000; i++) {
      later.add(allocate(4096));
    }
    assertFaults(OffHeapTest::incrementKept, REVOKED);
    assertFaults(() -> fill(address, 1, (byte) 1), REVOKED);
    assertFaults(() -> Keeping.firstByte(buffer), REVOKED);
    assertEquals(0, later.get(0).get(0));
  }

  @Test
  void otherMemoryAndOtherSandboxClassesHaveNoAddresses() {
    assertThrows(IllegalArgumentException.class, () -> Sandboxes.address(ByteBuffer.allocate(1)));
    assertThrows(
        IllegalArgumentException.class, () -> Sandboxes.address(ByteBuffer.allocateDirect(1)));
    assertThrows(IllegalArgumentException.class, () -> allocate(-1));
    assertThrows(IllegalArgumentException.class, () -> Sandboxes.allocate("absent", 1));
    assertEquals(1, new Small().touch());
    ByteBuffer others = Sandboxes.allocate("other", 8);
    assertFaults(() -> fill(Sandboxes.address(others), 1, (byte) 1), TAG);
    assertEquals(0, others.get(0));
  }

  @Test
  void aBufferThatCMakesOverABlockKeepsIt() {
    ByteBuffer buffer = allocate(MIB).put(MIB / 2, (byte) 9);
    ByteBuffer part = wrap(Sandboxes.address(buffer) + MIB / 2, 1);
    CleanerTest.clean(buffer);
    assertEquals(9, part.get(0));
  }

  @Test
  void blocksKeepTheirContentsWhileOthersComeAndGo() {
    Random random = new Random(1);
    ByteBuffer[] live = new ByteBuffer[64];
    // This goes more than once round the addresses that blocks take turns in.
    for (int i = 0; i < 3000; i++) {
      int index = random.nextInt(live.length);
      if (live[index] != null) {
        int size = live[index].capacity();
        for (int at : new int[] {0, size / 2, size - 1}) {
          assertEquals(index + 1, live[index].get(at));
        }
        CleanerTest.clean(live[index]);
      }
      int size = 1 + random.nextInt(i % 8 == 0 ? 2 * MIB : 5000);
      live[index] = allocate(size);
      assertEquals(0, live[index].get(0) | live[index].get(size - 1));
      fill(Sandboxes.address(live[index]), size, (byte) (index + 1));
    }
  }

  static void dropBuffers() throws Throwable {
    for (int i = 0; i < 8; i++) {
      ByteBuffer buffer = allocate(10 * MIB);
      fill(Sandboxes.address(buffer), 10 * MIB, (byte) 1);
      assertEquals(1, buffer.get(0));
      buffer = null;
    }
    LoadTest.whileAnotherThreadComputes(() -> assertEquals(0, allocate(10 * MIB).get(0)));
    assertThrows(OutOfMemoryError.class, () -> allocate(17 * MIB));
    assertTrue(Jvm.memory("RssShmem") < 32 * MIB);
  }

  @Test
  void deadBuffersComeBackAndLiveOnesCountAsDirectMemory() throws Exception {
    Jvm.run(OffHeapTest.class, "dropBuffers", "-XX:MaxDirectMemorySize=16m");
  }

  static void freeManyBuffersThatHaveViews() throws Throwable {
    List<ByteBuffer> buffers = new ArrayList<>();
    List<ByteBuffer> views = new ArrayList<>();
    for (int i = 0; i < 3000; i++) {
      buffers.add(allocate(4096));
      views.add(wrap(Sandboxes.address(buffers.get(i)), 1));
    }
    buffers.forEach(CleanerTest::clean);
    assertEquals(0, views.get(0).get(0));
    views.clear();
    System.gc();
    // Its free finds all the others ready, and has little stack.
    FutureTask<Boolean> last = new FutureTask<>(() -> CleanerTest.clean(allocate(8)), true);
    new Thread(null, last, "last", 256 << 10).start();
    assertTrue(last.get());
    assertEquals(0, allocate(15 * MIB).get(0));
  }

  @Test
  void anyNumberOfPostponedFreesComeBack() throws Exception {
    Jvm.run(OffHeapTest.class, "freeManyBuffersThatHaveViews", "-XX:MaxDirectMemorySize=16m");
  }

  static void dropABuffer() throws Throwable {
    long address = Sandboxes.address(allocate(8));
    Threads.awaitCollecting("the block has been freed", () -> lengthAt(address) == 0);
  }

  @Test
  void aJvmWithNoCleanersFreesDeadBuffersToo() throws Exception {
    Jvm.run(OffHeapTest.class, "dropABuffer", "-Dcherijni.laxJvm=true");
  }

  @Test
  void theAgentSharesTheMemoryOfThePackagesThatAPolicyNames(@TempDir Path folder) throws Exception {
    Path source = folder.resolve("Allocator.java");
    Files.write(source, Redirected.SOURCE.getBytes(UTF_8));
    String[] arguments = {"-XDignore.symbol.file", "-nowarn", "-d", "" + folder, "" + source};
    assertEquals(0, ToolProvider.getSystemJavaCompiler().run(null, null, null, arguments));

    byte[] policy = "probe.off-heap = pool.*".getBytes(UTF_8);
    String classPath = Jvm.classPath() + File.pathSeparator + folder;
    String file = "-Dcherijni.policy=" + Files.write(folder.resolve("policy"), policy);
    Jvm.run(Redirected.class, "run", Jvm.agent(), Raw.OPENS, file, "-cp", classPath);

    Path jar = folder.resolve("ready-made.jar");
    try (JarOutputStream out = new JarOutputStream(Files.newOutputStream(jar))) {
      out.putNextEntry(new JarEntry("libprobe.so"));
      Files.copy(Jvm.SANDBOXED.resolve("libprobe.so"), out);
      out.putNextEntry(new JarEntry("probe.policy"));
      out.write(policy);
      out.putNextEntry(new JarEntry("META-INF/cherijni/off-heap"));
      out.write("probe\n".getBytes(UTF_8));
    }
    classPath += File.pathSeparator + jar;
    Jvm.run(Redirected.class, "run", Jvm.agent(), Raw.OPENS, "-cp", classPath);
  }
}
