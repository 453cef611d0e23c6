package cherijni.readymade;

import io.netty.bootstrap.ServerBootstrap;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandler;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.epoll.EpollServerSocketChannel;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;

/** Echoes on a free port, and stops reading from a peer that does not read. */
@ChannelHandler.Sharable
final class EchoServer extends ChannelInboundHandlerAdapter {
  final CountDownLatch stalled = new CountDownLatch(1);
  final List<Throwable> errors = new CopyOnWriteArrayList<>();

  static Channel listen(EventLoopGroup group, String host, ChannelHandler handler) {
    return new ServerBootstrap()
        .group(group)
        .channel(EpollServerSocketChannel.class)
        .childHandler(handler)
        .bind(new InetSocketAddress(host, 0))
        .syncUninterruptibly()
        .channel();
  }

  @Override
  @SuppressWarnings("FutureReturnValueIgnored") // A write that fails reaches exceptionCaught.
  public void channelRead(ChannelHandlerContext context, Object message) {
    context.write(message, context.voidPromise());
  }

  @Override
  public void channelReadComplete(ChannelHandlerContext context) {
    context.flush();
  }

  @Override
  public void channelWritabilityChanged(ChannelHandlerContext context) {
    context.channel().config().setAutoRead(context.channel().isWritable());
    if (!context.channel().isWritable()) {
      context.flush();
      // Only a full socket leaves it so after a flush.
      if (!context.channel().isWritable()) {
        stalled.countDown();
      }
    }
  }

  @Override
  public void exceptionCaught(ChannelHandlerContext context, Throwable error) {
    errors.add(error);
  }
}
