package jnitests;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.regex.Pattern;

/** Reads process-cases.txt, which lists the cases that end differently in a helper process. */
public final class ProcessCases {
  static final String LEFT_OUT = "left out";

  private static final Map<Pattern, String> ENDINGS = read();

  private ProcessCases() {}

  /** Returns {@link #LEFT_OUT}, the kind of the case's fault, or null if it does not differ. */
  public static String endingOf(String title) {
    for (Map.Entry<Pattern, String> entry : ENDINGS.entrySet()) {
      if (Jvm.IN_PROCESS && entry.getKey().matcher(title).matches()) {
        return entry.getValue();
      }
    }
    return null;
  }

  private static Map<Pattern, String> read() {
    Map<Pattern, String> endings = new LinkedHashMap<>();
    try (BufferedReader lines =
        new BufferedReader(
            new InputStreamReader(
                ProcessCases.class.getResourceAsStream("/process-cases.txt"), UTF_8))) {
      String ending = null;
      for (String line = lines.readLine(); line != null; line = lines.readLine()) {
        if (line.startsWith("[")) {
          ending = line.substring(1, line.length() - 1);
        } else if (!line.isEmpty() && !line.startsWith("#")) {
          String names = line.replace(" ", "|").replace("*", "\\w*");
          endings.put(Pattern.compile(".*: (" + names + "), in C"), ending);
        }
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return endings;
  }
}
