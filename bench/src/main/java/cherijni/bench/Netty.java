package cherijni.bench;

import cherijni.Sandboxes;
import io.netty.bootstrap.Bootstrap;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandler;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.channel.epoll.EpollEventLoopGroup;
import io.netty.channel.epoll.EpollServerSocketChannel;
import io.netty.channel.epoll.EpollSocketChannel;
import io.netty.channel.epoll.Native;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;

/**
 * The published epoll transport, at both ends of 1,000 loopback connections on one event loop. In a
 * turn, each connection sends a message and gets its echo. The size is in bytes.
 */
@SuppressWarnings("FutureReturnValueIgnored") // A write that fails leaves the turn unfinished.
final class Netty extends Benchmark {
  private static final int CONNECTIONS = 1000;
  // Netty's many methods need longer than a row's loop does to be compiled.
  private static final int WARM_UP_TURNS = 100;

  private final EventLoopGroup group = new EpollEventLoopGroup(1);
  private final List<Channel> clients = new ArrayList<>();
  private final Semaphore turns = new Semaphore(0);
  private ByteBuf message;
  // Only the event loop uses this.
  private int unanswered;

  @ChannelHandler.Sharable
  private static final class Echo extends ChannelInboundHandlerAdapter {
    @Override
    public void channelRead(ChannelHandlerContext context, Object bytes) {
      context.write(bytes, context.voidPromise());
    }

    @Override
    public void channelReadComplete(ChannelHandlerContext context) {
      context.flush();
    }
  }

  private final class Client extends SimpleChannelInboundHandler<ByteBuf> {
    private int received;

    @Override
    protected void channelRead0(ChannelHandlerContext context, ByteBuf bytes) {
      check(bytes.getByte(bytes.readerIndex()) == message.getByte(received));
      received = (received + bytes.readableBytes()) % message.readableBytes();
      if (received == 0 && --unanswered == 0) {
        turns.release();
      }
    }
  }

  @Override
  void prepare(int size) throws Exception {
    check(Sandboxes.isSandboxed(Native.class) == Boolean.getBoolean("bench.sandboxed"));
    Channel server =
        new ServerBootstrap()
            .group(group)
            .channel(EpollServerSocketChannel.class)
            .childHandler(new Echo())
            .bind("127.0.0.1", 0)
            .sync()
            .channel();
    message = server.alloc().directBuffer(size).writeBytes(corpus(size));
    Bootstrap client = new Bootstrap().group(group).channel(EpollSocketChannel.class);
    while (clients.size() < CONNECTIONS) {
      clients.add(client.handler(new Client()).connect(server.localAddress()).sync().channel());
    }
    echo(WARM_UP_TURNS);
  }

  private void sendAll() {
    unanswered = CONNECTIONS;
    for (Channel client : clients) {
      client.writeAndFlush(message.retainedDuplicate(), client.voidPromise());
    }
  }

  void echo(int count) throws InterruptedException {
    for (int i = 0; i < count; i++) {
      group.execute(this::sendAll);
      check(turns.tryAcquire(20, TimeUnit.SECONDS));
    }
  }

  @Override
  void finish() throws InterruptedException {
    group.shutdownGracefully(0, 20, TimeUnit.SECONDS).sync();
  }
}
