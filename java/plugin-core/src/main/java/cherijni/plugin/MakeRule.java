package cherijni.plugin;

import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Reads the rule that the compiler's {@code -MD} writes. */
final class MakeRule {
  private static final Pattern WORD = Pattern.compile("(?:\\\\ |\\S)++");

  private MakeRule() {}

  static List<String> prerequisites(String rule) {
    List<String> files = new ArrayList<>();
    Matcher word = WORD.matcher(rule.substring(rule.indexOf(':') + 1).replace("\\\n", " "));
    while (word.find()) {
      files.add(word.group().replaceAll("\\\\([ #])", "$1").replace("$$", "$"));
    }
    return files;
  }
}
