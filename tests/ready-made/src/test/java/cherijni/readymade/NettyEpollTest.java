package cherijni.readymade;

import static java.util.concurrent.TimeUnit.MICROSECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import cherijni.SandboxFault;
import cherijni.Sandboxes;
import io.netty.bootstrap.Bootstrap;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.PooledByteBufAllocator;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelOption;
import io.netty.channel.DefaultFileRegion;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.FixedRecvByteBufAllocator;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.channel.epoll.Epoll;
import io.netty.channel.epoll.EpollChannelOption;
import io.netty.channel.epoll.EpollDatagramChannel;
import io.netty.channel.epoll.EpollEventLoopGroup;
import io.netty.channel.epoll.EpollSocketChannel;
import io.netty.channel.epoll.Native;
import io.netty.channel.socket.DatagramPacket;
import io.netty.channel.unix.FileDescriptor;
import io.netty.channel.unix.SegmentedDatagramPacket;
import java.io.DataInputStream;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.FutureTask;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

@Timeout(value = 180, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class NettyEpollTest {
  private static final String HOST = "127.0.0.1";

  private final EventLoopGroup group = new EpollEventLoopGroup(2);
  private final EchoServer echo = new EchoServer();
  private final Channel server = EchoServer.listen(group, HOST, echo);
  private final List<Socket> sockets = new ArrayList<>();

  @BeforeAll
  static void theTransportIsSandboxedAndHasItsUsualAllocator() {
    Epoll.ensureAvailability();
    assertTrue(Sandboxes.isSandboxed(Native.class));
    assertInstanceOf(PooledByteBufAllocator.class, ByteBufAllocator.DEFAULT);
    assertTrue(ByteBufAllocator.DEFAULT.isDirectBufferPooled());
  }

  @AfterEach
  void stop() throws IOException {
    group.shutdownGracefully(0, 30, SECONDS).syncUninterruptibly();
    for (Socket socket : sockets) {
      socket.close();
    }
    assertEquals(Collections.emptyList(), echo.errors);
  }

  private Socket connect(Channel to) throws IOException {
    Socket socket = new Socket();
    sockets.add(socket);
    socket.setReceiveBufferSize(16 << 10);
    socket.connect(to.localAddress());
    return socket;
  }

  private static byte[] read(Socket socket, int size) throws IOException {
    byte[] bytes = new byte[size];
    new DataInputStream(socket.getInputStream()).readFully(bytes);
    return bytes;
  }

  /** A Netty client of the echo server, whose replies go to the queue. */
  private EpollSocketChannel connectNetty(BlockingQueue<Byte> replies) {
    SimpleChannelInboundHandler<ByteBuf> collector =
        new SimpleChannelInboundHandler<ByteBuf>() {
          @Override
          protected void channelRead0(ChannelHandlerContext context, ByteBuf bytes) {
            bytes.forEachByte(replies::add);
          }
        };
    Bootstrap client = new Bootstrap().group(group).channel(EpollSocketChannel.class);
    return (EpollSocketChannel)
        client.handler(collector).connect(server.localAddress()).syncUninterruptibly().channel();
  }

  private static void assertReplies(byte[] expected, BlockingQueue<Byte> replies)
      throws InterruptedException {
    for (byte next : expected) {
      assertEquals(next, replies.take());
    }
  }

  @Test
  void servesAThousandConnectionsWhileOneReaderIsSlow() throws Exception {
    byte[] flood = Samples.noise(-1, 32 << 20);
    Socket slow = connect(server);
    FutureTask<Void> flooding =
        new FutureTask<>(
            () -> {
              slow.getOutputStream().write(flood);
              return null;
            });
    new Thread(flooding).start();
    echo.stalled.await();

    List<Socket> clients = new ArrayList<>();
    while (clients.size() < 1000) {
      clients.add(connect(server));
    }
    int sip = 0;
    for (int size : new int[] {1, 700, 9000}) {
      for (int i = 0; i < clients.size(); i++) {
        clients.get(i).getOutputStream().write(Samples.noise(i, size));
      }
      for (int i = 0; i < clients.size(); i++, sip += 100) {
        assertArrayEquals(Samples.noise(i, size), read(clients.get(i), size));
        assertArrayEquals(Arrays.copyOfRange(flood, sip, sip + 100), read(slow, 100));
      }
    }

    assertFalse(flooding.isDone(), "the server must not read what it cannot send");
    assertArrayEquals(Arrays.copyOfRange(flood, sip, flood.length), read(slow, flood.length - sip));
    flooding.get();
  }

  @Test
  void anAddressOutsideTheGrantCannotBeBound() {
    IOException refused =
        assertThrows(IOException.class, () -> EchoServer.listen(group, "127.0.0.2", echo));
    assertTrue(refused.getMessage().contains("Permission denied"), refused.getMessage());
  }

  @Test
  @SuppressWarnings("FutureReturnValueIgnored") // The replies show that each write worked.
  void aClientGathersManyBuffersIntoOneWrite() throws InterruptedException {
    BlockingQueue<Byte> replies = new LinkedBlockingQueue<>();
    Channel client = connectNetty(replies);
    byte[] data = Samples.noise(1, 20_000);
    for (int at = 0; at < data.length; at += 100) {
      ByteBuf piece = at % 200 == 0 ? client.alloc().directBuffer(100) : Unpooled.directBuffer(100);
      client.write(piece.writeBytes(data, at, 100), client.voidPromise());
    }
    client.flush();
    assertReplies(data, replies);
  }

  @Test
  void sendsAFileThatJavaOpened(@TempDir Path folder) throws Exception {
    byte[] data = Samples.noise(2, 300_000);
    Path file = Files.write(folder.resolve("file"), data);
    BlockingQueue<Byte> replies = new LinkedBlockingQueue<>();
    connectNetty(replies)
        .writeAndFlush(new DefaultFileRegion(file.toFile(), 0, data.length))
        .sync();
    assertReplies(data, replies);
  }

  @Test
  void readsAndSetsItsOptions() {
    EpollSocketChannel client = connectNetty(new LinkedBlockingQueue<>());
    client.config().setTcpNotSentLowAt(4096).setTcpKeepIdle(77).setTcpQuickAck(true);
    assertEquals(4096L, client.config().getOptions().get(EpollChannelOption.TCP_NOTSENT_LOWAT));
    assertEquals(77, client.config().getTcpKeepIdle());
    assertTrue(client.tcpInfo().sndMss() > 0);
    assertEquals(false, server.config().getOptions().get(EpollChannelOption.IP_FREEBIND));
  }

  @Test
  void aShortDelayRunsOnTheTimer() throws Exception {
    assertEquals("due", group.schedule(() -> "due", 700, MICROSECONDS).get());
  }

  @Test
  @SuppressWarnings("FutureReturnValueIgnored") // The receiver shows that each write worked.
  void datagramsTravelInBatchesAndInSegments() throws InterruptedException {
    BlockingQueue<byte[]> received = new LinkedBlockingQueue<>();
    SimpleChannelInboundHandler<DatagramPacket> collector =
        new SimpleChannelInboundHandler<DatagramPacket>() {
          @Override
          protected void channelRead0(ChannelHandlerContext context, DatagramPacket packet) {
            received.add(ByteBufUtil.getBytes(packet.content()));
          }
        };
    Channel channel =
        new Bootstrap()
            .group(group)
            .channel(EpollDatagramChannel.class)
            .option(EpollChannelOption.MAX_DATAGRAM_PAYLOAD_SIZE, 512)
            .option(ChannelOption.RCVBUF_ALLOCATOR, new FixedRecvByteBufAllocator(8 * 512))
            .handler(collector)
            .bind(HOST, 0)
            .sync()
            .channel();
    InetSocketAddress self = (InetSocketAddress) channel.localAddress();
    for (int i = 0; i < 20; i++) {
      ByteBuf content = Unpooled.wrappedBuffer(Samples.noise(i, 100 + i));
      channel.write(new DatagramPacket(content, self), channel.voidPromise());
    }
    ByteBuf segments = Unpooled.wrappedBuffer(Samples.noise(7, 50), Samples.noise(8, 50));
    channel.writeAndFlush(new SegmentedDatagramPacket(segments, 50, self)).sync();

    for (int i = 0; i < 20; i++) {
      assertArrayEquals(Samples.noise(i, 100 + i), received.take());
    }
    assertArrayEquals(Samples.noise(7, 50), received.take());
    assertArrayEquals(Samples.noise(8, 50), received.take());
  }

  @Test
  void aBufferFromOutsideNettyFailsOnlyItsOwnChannel() throws InterruptedException {
    BlockingQueue<Byte> replies = new LinkedBlockingQueue<>();
    Channel bystander = connectNetty(replies);
    ByteBuf foreign = Unpooled.wrappedBuffer(ByteBuffer.allocateDirect(10));
    Throwable failure = connectNetty(replies).writeAndFlush(foreign).await().cause();
    assertEquals(
        SandboxFault.Kind.TAG, assertInstanceOf(SandboxFault.class, failure.getCause()).kind());

    byte[] data = Samples.noise(3, 10);
    bystander.writeAndFlush(Unpooled.wrappedBuffer(data)).sync();
    assertReplies(data, replies);
  }

  @Test
  void anOverflowOrAFreedBufferFaultsAndConnectionsCarryOn() throws IOException {
    Socket client = connect(server);
    FileDescriptor[] pipe = FileDescriptor.pipe();
    ByteBuf buffer = Unpooled.directBuffer(64);
    long address = buffer.memoryAddress();
    assertEquals(64, pipe[1].writeAddress(address, 0, 64));
    assertEquals(
        SandboxFault.Kind.BOUNDS,
        assertThrows(SandboxFault.class, () -> pipe[1].writeAddress(address, 0, 65)).kind());
    buffer.release();
    assertEquals(
        SandboxFault.Kind.REVOKED,
        assertThrows(SandboxFault.class, () -> pipe[0].readAddress(address, 0, 64)).kind());
    pipe[0].close();
    pipe[1].close();

    client.getOutputStream().write(42);
    assertEquals(42, client.getInputStream().read());
  }
}
