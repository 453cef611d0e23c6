package example;

import static java.nio.charset.StandardCharsets.UTF_8;

import cherijni.Sandboxes;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import org.apache.kafka.common.record.CompressionType;
import org.apache.kafka.common.record.MemoryRecords;
import org.apache.kafka.common.record.Record;
import org.apache.kafka.common.record.RecordBatch;
import org.apache.kafka.common.record.SimpleRecord;

/** Writes and reads record batches with the code that Kafka's producer and consumer use. */
public final class RecordBatches {
  private RecordBatches() {}

  public static void main(String[] args) throws ClassNotFoundException {
    Random random = new Random(1);
    List<ByteBuffer> values = new ArrayList<>();
    while (values.size() < 10_000) {
      String order = "{\"order\":" + values.size() + ",\"item\":" + random.nextInt(500) + "}";
      values.add(ByteBuffer.wrap(order.getBytes(UTF_8)));
    }
    roundTrip(values, CompressionType.ZSTD, "com.github.luben.zstd.Zstd");
    roundTrip(values, CompressionType.LZ4, "net.jpountz.lz4.LZ4JNI");
    roundTrip(values, CompressionType.SNAPPY, "org.xerial.snappy.SnappyNative");
  }

  private static void roundTrip(List<ByteBuffer> values, CompressionType codec, String nativeClass)
      throws ClassNotFoundException {
    SimpleRecord[] records = values.stream().map(SimpleRecord::new).toArray(SimpleRecord[]::new);
    MemoryRecords written = MemoryRecords.withRecords(codec, records);

    List<ByteBuffer> read = new ArrayList<>();
    for (RecordBatch batch : written.batches()) {
      batch.ensureValid();
      for (Record record : batch) {
        read.add(record.value());
      }
    }
    if (!read.equals(values)) {
      throw new IllegalStateException(codec + " changed the records");
    }
    // This is the only use of CHERI JNI's API. It fails if the agent was left out.
    Sandboxes.requireSandboxed(Class.forName(nativeClass));
    System.out.printf(
        "%s: %d records in %d bytes, sandboxed%n", codec, read.size(), written.sizeInBytes());
  }
}
