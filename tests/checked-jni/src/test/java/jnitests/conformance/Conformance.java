package jnitests.conformance;

import cherijni.Sandbox;
import cherijni.SandboxPolicy;
import cherijni.Sandboxes;
import java.nio.ByteBuffer;
import jnitests.Cases;
import jnitests.Jvm;
import jnitests.Subject;

/** The library of legal JNI: its plain build with {@code -Dsuites.plain=true}, else its sandbox. */
@Sandbox(SandboxClass = "conformance")
final class Conformance extends Cases {
  static final boolean PLAIN = Boolean.getBoolean("suites.plain");

  static {
    if (PLAIN) {
      System.load(System.getProperty("suites.natives") + "/plain/libconformance.so");
    } else {
      Sandboxes.setPolicy(
          SandboxPolicy.builder("conformance")
              .java("jnitests.Subject$FromC#<define>", "jnitests.Subject$InCxx#<define>")
              .java("jnitests.Subject$Blank", "java.lang.Runnable#run")
              .java("jnitests.Derived", "jnitests.Rated")
              .set("isolation", Jvm.ISOLATION)
              .build());
      Sandboxes.bind(Conformance.class);
      Sandboxes.bind(Rebound.class);
    }
  }

  static void load(Class<?> type) {
    if (!PLAIN) {
      Sandboxes.bind(type);
    }
  }

  @Override
  protected native String[] list();

  @Override
  protected native void run(int index, Subject subject, ByteBuffer notes);

  static native boolean isSandboxed();

  static native int version();

  static native int tableSize();

  static native boolean isFilled(int slot);

  static native boolean wasUsed(int slot);

  static native int vmFunctions();
}
