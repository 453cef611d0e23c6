package cherijni.plugin;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** The flags that a project gives the compiler. */
public final class Flags {
  private final List<String> common = new ArrayList<>(Arrays.asList("-O2", "-g"));
  private final List<String> c;
  private final List<String> cxx;

  /** The common flags serve every compilation and the link. */
  public Flags(List<String> common, List<String> c, List<String> cxx) {
    this.common.addAll(common);
    this.c = c;
    this.cxx = cxx;
  }

  List<String> toCompile(Path source) {
    List<String> flags = new ArrayList<>(common);
    flags.addAll(Toolchain.isCxx(source) ? cxx : c);
    return flags;
  }

  List<String> toLink() {
    return common;
  }
}
