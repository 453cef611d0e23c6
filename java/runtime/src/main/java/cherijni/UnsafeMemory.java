package cherijni;

import java.lang.ref.WeakReference;
import java.nio.Buffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentNavigableMap;
import java.util.concurrent.ConcurrentSkipListMap;

/**
 * The live blocks of {@code Unsafe.allocateMemory}, which the agent reports, and of {@link
 * OffHeap}. A buffer over one may have no cleaner, so only this can tell the sandboxes that it is
 * going.
 */
final class UnsafeMemory {
  private static final ConcurrentNavigableMap<Long, Block> BLOCKS = new ConcurrentSkipListMap<>();

  private UnsafeMemory() {}

  /** {@code arena} is null unless the block is in one. */
  static void allocated(long address, long size, OffHeap arena) {
    if (address != 0) {
      BLOCKS.put(address, new Block(address, size, arena));
    }
  }

  /** Notes a new buffer that has no cleaner. */
  static void wrapped(Buffer buffer, long address) {
    Block block = blockAt(address);
    if (block != null) {
      block.add(buffer);
    }
  }

  /** Returns whether {@code Unsafe} may go on to free the block. If not, this class will. */
  static boolean mayFree(long address) {
    Block block = BLOCKS.remove(address);
    if (block == null || !block.close()) {
      return true;
    }
    CleanerHook.freeBlock(address, block.size);
    return false;
  }

  static void free(long address) {
    if (mayFree(address)) {
      NativeMemory.free(address);
    }
  }

  /** Returns the new address of the block, or zero if {@code Unsafe} may go on to resize it. */
  static long reallocate(long address, long size) {
    Block block = size > 0 ? BLOCKS.get(address) : null;
    if (block == null) {
      return 0;
    }
    if (!block.isInUse()) {
      BLOCKS.remove(address);
      return 0;
    }
    long moved = block.arena != null ? block.arena.allocate(size) : NativeMemory.allocate(size);
    NativeMemory.copy(address, moved, Math.min(size, block.size));
    free(address);
    return moved;
  }

  /**
   * Called by the native runtime before it delegates memory. Returns the address and size of the
   * block that holds it, or null.
   */
  static long[] claim(long address) {
    Block block = blockAt(address);
    return block != null && block.claim() ? new long[] {block.address, block.size} : null;
  }

  private static Block blockAt(long address) {
    Map.Entry<Long, Block> below = BLOCKS.floorEntry(address);
    return below != null && address - below.getKey() < below.getValue().size
        ? below.getValue()
        : null;
  }

  private static final class Block {
    private static final int LEAST_BUFFERS = 16;

    final long address;
    final long size;
    final OffHeap arena;

    /** Null until there is one. */
    private List<WeakReference<Buffer>> buffers;

    private int bufferLimit = LEAST_BUFFERS;
    private boolean isClaimed;
    private boolean isClosed;

    Block(long address, long size, OffHeap arena) {
      this.address = address;
      this.size = size;
      this.arena = arena;
      // A sandbox needs only a cast to reach an arena.
      isClaimed = arena != null;
    }

    synchronized void add(Buffer buffer) {
      if (buffers == null || buffers.size() == bufferLimit) {
        buffers = liveBuffers();
        bufferLimit = Math.max(LEAST_BUFFERS, 2 * buffers.size());
      }
      buffers.add(new WeakReference<>(buffer));
    }

    synchronized boolean claim() {
      isClaimed = true;
      return !isClosed;
    }

    synchronized boolean isInUse() {
      return isClaimed || buffers != null;
    }

    /** Marks its buffers as freed. Returns whether a sandbox may have been given any of it. */
    synchronized boolean close() {
      isClosed = true;
      for (int i = 0; buffers != null && i < buffers.size(); i++) {
        Buffer buffer = buffers.get(i).get();
        if (buffer != null) {
          NativeMemory.markFreed(buffer);
        }
      }
      return isClaimed;
    }

    private List<WeakReference<Buffer>> liveBuffers() {
      List<WeakReference<Buffer>> live = new ArrayList<>();
      for (int i = 0; buffers != null && i < buffers.size(); i++) {
        if (buffers.get(i).get() != null) {
          live.add(buffers.get(i));
        }
      }
      return live;
    }
  }
}
