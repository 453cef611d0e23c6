package cherijni;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.File;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;

/** The entry of {@code java -jar cheri-jni.jar scan}, which {@code cheri-jni scan} runs. */
final class ScanCommand {
  private static final int USAGE_STATUS = 2;

  private static final String USAGE =
      "Usage: java -jar cheri-jni.jar scan PATH... > app.policy\n\n"
          + "Lists the native libraries in those jars and folders, as a starting policy.";

  private ScanCommand() {}

  public static void main(String[] arguments) throws IOException {
    List<String> words = Arrays.asList(arguments);
    if (words.contains("--help") || words.contains("-h")) {
      System.out.println(USAGE);
    } else if (words.size() < 2
        || !words.get(0).equals("scan")
        || words.stream().anyMatch(word -> word.isEmpty() || word.startsWith("-"))) {
      System.err.println(USAGE);
      System.exit(USAGE_STATUS);
    } else {
      System.exit(scan(words.subList(1, words.size())) ? 0 : 1);
    }
  }

  /** Returns whether the policy is complete, and was written. */
  private static boolean scan(List<String> paths) throws IOException {
    LibraryFinder finder = new LibraryFinder(ScanLimits.usual());
    paths.forEach(path -> finder.search(new File(path)));
    File ownJar =
        ClassFiles.fileAt(ScanCommand.class.getProtectionDomain().getCodeSource().getLocation());
    byte[] policy = new StartingPolicy(finder, Catalog.beside(ownJar)).toString().getBytes(UTF_8);
    System.out.write(policy, 0, policy.length);
    finder.problems().forEach(problem -> System.err.println("cheri-jni scan: " + problem));
    if (System.out.checkError()) {
      System.err.println("cheri-jni scan: cannot write the policy");
      return false;
    }
    return finder.problems().isEmpty();
  }
}
