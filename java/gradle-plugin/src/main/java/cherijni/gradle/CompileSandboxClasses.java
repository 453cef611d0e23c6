package cherijni.gradle;

import cherijni.plugin.BuildFailure;
import cherijni.plugin.BuildLog;
import cherijni.plugin.Flags;
import cherijni.plugin.SourceFolder;
import java.io.IOException;
import javax.inject.Inject;
import org.gradle.api.DefaultTask;
import org.gradle.api.GradleException;
import org.gradle.api.file.DirectoryProperty;
import org.gradle.api.file.ProjectLayout;
import org.gradle.api.provider.ListProperty;
import org.gradle.api.tasks.Input;
import org.gradle.api.tasks.Internal;
import org.gradle.api.tasks.LocalState;
import org.gradle.api.tasks.OutputDirectory;
import org.gradle.api.tasks.TaskAction;
import org.gradle.work.DisableCachingByDefault;

/** Builds each folder {@code NAME} of the sources, or file {@code NAME.c}, into a sandbox class. */
@DisableCachingByDefault(because = "The compiler and the headers that it reads are not declared")
public abstract class CompileSandboxClasses extends DefaultTask {
  /** The folder that CHERI JNI is installed in. Without it, {@code PATH} is searched. */
  @Internal
  public abstract DirectoryProperty getHome();

  @Internal
  public abstract DirectoryProperty getSourceDirectory();

  /** Flags for compiling and linking, after {@code -O2 -g}. */
  @Input
  public abstract ListProperty<String> getFlags();

  /** Flags for compiling C, after the others. */
  @Input
  public abstract ListProperty<String> getFlagsForC();

  /** Flags for compiling C++, after the others. */
  @Input
  public abstract ListProperty<String> getFlagsForCxx();

  @LocalState
  public abstract DirectoryProperty getWorkDirectory();

  @OutputDirectory
  public abstract DirectoryProperty getOutputDirectory();

  @Inject
  protected abstract ProjectLayout getLayout();

  @TaskAction
  public void compile() throws IOException {
    try {
      new SourceFolder(
              getLayout().getProjectDirectory().getAsFile(),
              getSourceDirectory().get().getAsFile(),
              new Flags(getFlags().get(), getFlagsForC().get(), getFlagsForCxx().get()),
              new BuildLog(getLogger()::debug, getLogger()::info, getLogger()::warn))
          .build(
              getHome().getAsFile().getOrNull(),
              getWorkDirectory().get().getAsFile(),
              getOutputDirectory().get().getAsFile());
    } catch (BuildFailure e) {
      throw new GradleException(e.getMessage());
    }
  }
}
