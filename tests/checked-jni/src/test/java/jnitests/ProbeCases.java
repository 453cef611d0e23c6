package jnitests;

import cherijni.Sandbox;
import cherijni.Sandboxes;
import java.nio.ByteBuffer;

/** The C cases of the sandbox class "probe". */
@Sandbox(SandboxClass = "probe")
final class ProbeCases extends Cases {
  static {
    Sandboxes.bind(ProbeCases.class);
    // Some cases name the methods of these.
    Sandboxes.bind(Probe.class);
    Sandboxes.bind(Scoped.class);
  }

  @Override
  protected native String[] list();

  @Override
  protected native void run(int index, Subject subject, ByteBuffer notes);
}
