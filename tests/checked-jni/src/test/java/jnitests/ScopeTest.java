package jnitests;

import static cherijni.SandboxFault.Kind.ABORT;
import static jnitests.Faults.assertFaults;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;

import cherijni.Sandboxes;
import java.lang.ref.WeakReference;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;

/** Which calls share state: the paper's Table 1. */
class ScopeTest {
  @Test
  @Policy
  void globalIsSharedByAllObjects() {
    Scoped object = new Scoped();
    assertEquals(1, object.global());
    assertEquals(2, object.global());
    assertEquals(3, new Scoped().global());
    assertEquals(4, Probe.count());
  }

  @Test
  void objectIsSharedByOneObjectsMethods() {
    Scoped object = new Scoped();
    assertEquals(1, object.object());
    assertEquals(2, object.objectAgain());
    assertEquals(1, new Scoped().object());
    System.gc();
    assertEquals(3, object.object());
  }

  @Test
  void methodIsNeverShared() {
    Scoped object = new Scoped();
    assertEquals(1, object.method());
    assertEquals(1, object.method());
    assertEquals(1, new Scoped().method());
  }

  @Test
  @Policy
  void scopesAndSandboxClassesShareNothing() {
    Scoped object = new Scoped();
    for (int round = 1; round <= 2; round++) {
      assertEquals(round, object.global());
      assertEquals(round, object.object());
      assertEquals(1, object.method());
      assertEquals(round, object.otherGlobal());
      assertEquals(round, object.otherObject());
      assertEquals(1, object.otherMethod());
    }
  }

  @Test
  @Policy("on-fault = reset")
  void aFaultResetsOnlyItsOwnSandbox() {
    Scoped faulty = new Scoped();
    Scoped bystander = new Scoped();
    assertEquals(4, faulty.object() + faulty.otherObject() + faulty.global() + bystander.object());
    assertFaults(faulty::fault, ABORT);
    assertEquals(1, faulty.object());
    assertEquals(2, faulty.otherObject());
    assertEquals(2, faulty.global());
    assertEquals(2, bystander.object());
  }

  @Test
  @Policy
  void aMethodSandboxLeavesNothing() {
    for (int call = 0; call < 5; call++) {
      assertEquals("nothing", Small.dirty(3));
    }
  }

  @Test
  @Policy("env = ON_LOAD=open")
  void aMethodSandboxKeepsTheFilesOfOnLoad() {
    for (int call = 0; call < 5; call++) {
      assertEquals("nothing", Small.dirty(4));
    }
  }

  @Test
  void concurrentMethodCallsHaveASandboxEach() throws Exception {
    Threads.inParallel(
        4,
        () -> {
          for (int call = 0; call < 500; call++) {
            assertEquals(1, new Scoped().otherMethod());
          }
          return null;
        });
  }

  @Test
  void threadsThatRaceToAnObjectShareOneSandbox() throws Exception {
    for (int round = 0; round < 20; round++) {
      Scoped object = new Scoped();
      Threads.inParallel(4, object::object);
      assertEquals(5, object.object());
    }
  }

  @Test
  void aMethodSandboxDropsItsReferences() throws InterruptedException {
    Object object = new Object();
    WeakReference<Object> watch = new WeakReference<>(object);
    Small.holdInMethodScope(object);
    object = null;
    Threads.awaitCollecting("the object is collected", () -> watch.get() == null);
  }

  private static WeakReference<Small> useAndDrop(Consumer<Small> use) {
    Small owner = new Small();
    use.accept(owner);
    return new WeakReference<>(owner);
  }

  private static void awaitEnd(WeakReference<Small> owner) throws InterruptedException {
    Threads.awaitCollecting("the object is collected", () -> owner.get() == null);
    Threads.awaitCollecting(
        "its sandbox is gone", () -> Sandboxes.counters("other").sandboxes() <= 1);
  }

  @Test
  @Policy
  void anObjectSandboxGoesWithItsObject() throws InterruptedException {
    for (int i = 0; i < 10; i++) {
      useAndDrop(Small::touch);
    }
    awaitEnd(useAndDrop(Small::touch));
  }

  @Test
  @Policy
  void evenIfItHoldsAReferenceToThatObject() throws InterruptedException {
    awaitEnd(
        useAndDrop(
            owner -> {
              owner.hold(owner);
              System.gc();
              assertSame(owner, owner.held());
            }));
  }

  @Test
  void anObjectSandboxKeepsOtherObjectsAlive() {
    Small owner = new Small();
    owner.hold(new AtomicReference<>("held"));
    System.gc();
    assertEquals("held", owner.held().toString());
  }
}
