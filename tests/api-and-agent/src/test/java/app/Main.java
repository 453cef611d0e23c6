package app;

import cherijni.Sandbox;
import cherijni.SandboxFault;
import cherijni.SandboxPolicy;
import cherijni.Sandboxes;
import java.io.File;
import java.lang.management.ManagementFactory;
import java.lang.reflect.InvocationTargetException;
import java.util.Arrays;
import java.util.concurrent.CompletableFuture;
import javax.management.MBeanServerBuilder;
import javax.management.ObjectName;

/**
 * Takes one step for each argument, {@code step} or {@code step=operand}, and prints its result.
 */
public final class Main {
  private Main() {}

  static final class Incomplete {
    @Sandbox(SandboxClass = "probe")
    native void undefined(int[] numbers);
  }

  public static final class OwnBuilder extends MBeanServerBuilder {}

  public static void main(String[] arguments) throws Exception {
    for (String argument : arguments) {
      String[] parts = argument.split("=", 2);
      try {
        System.out.println(step(parts[0], parts[parts.length - 1]));
      } catch (SandboxFault e) {
        System.out.println(e.kind() + " " + e.getMessage());
      } catch (InvocationTargetException e) {
        System.out.println(e.getCause());
      } catch (LinkageError | RuntimeException e) {
        System.out.println(e);
      }
    }
  }

  private static Object step(String step, String operand) throws Exception {
    String path = new File(operand).getAbsolutePath();
    switch (step) {
      case "load":
        Library.load(path);
        break;
      case "loadByReflection":
        Runtime.class.getMethod("load", String.class).invoke(Runtime.getRuntime(), path);
        break;
      case "loadLibrary":
        System.loadLibrary(operand);
        break;
      case "bind":
        Sandboxes.bind(Class.forName("app." + operand, false, Main.class.getClassLoader()));
        break;
      case "setPolicy":
        Sandboxes.setPolicy(SandboxPolicy.builder("probe").set(operand, "1").build());
        break;
      case "require":
        Sandboxes.requireSandboxed(
            Class.forName("app." + operand, false, Main.class.getClassLoader()));
        break;
      case "reset":
        Library.reset();
        break;
      case "revoke":
        Sandboxes.revokeGlobalSandbox("probe");
        break;
      case "next":
        return Library.next() + (Sandboxes.isSandboxed(Library.class) ? " sandboxed" : " plain");
      case "nextAlone":
        return Library.next() + " " + Sandboxes.isSandboxed(Library.class.getMethod("next"));
      case "annotated":
        return Annotated.next() + " " + Annotated.next() + " " + Annotated.fresh();
      case "prepared":
        return Prepared.next();
      case "divide":
        return Library.divide(Integer.parseInt(operand));
      case "property":
        return Library.property(operand);
      case "open":
        return Library.open(path, false) + " " + Library.open(path, true);
      case "finds":
        return Library.finds();
      case "connect":
        return Library.connect(Integer.parseInt(operand));
      case "race":
        CompletableFuture<Void> other = CompletableFuture.runAsync(() -> Library.load(path));
        Sandboxes.bind(Annotated.class);
        other.get();
        break;
      case "loadInCrowd":
        Crowd.load(path);
        break;
      case "list":
        return Arrays.toString(new File(path).list());
      case "bean":
        return beanAttribute(operand);
      default:
        throw new AssertionError(step);
    }
    return "done";
  }

  private static Object beanAttribute(String attribute) throws Exception {
    for (Thread thread : Thread.getAllStackTraces().keySet()) {
      if (thread.getName().equals("cheri-jni JMX")) {
        thread.join();
      }
    }
    return ManagementFactory.getPlatformMBeanServer()
        .getAttribute(new ObjectName("cherijni:type=SandboxClass,name=probe"), attribute);
  }
}
