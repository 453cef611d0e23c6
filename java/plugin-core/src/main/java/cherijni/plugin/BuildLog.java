package cherijni.plugin;

import java.util.function.Consumer;

/** Three levels of the build tool's own log. */
public final class BuildLog {
  final Consumer<String> commands;
  final Consumer<String> progress;
  final Consumer<String> warnings;

  public BuildLog(Consumer<String> commands, Consumer<String> progress, Consumer<String> warnings) {
    this.commands = commands;
    this.progress = progress;
    this.warnings = warnings;
  }
}
