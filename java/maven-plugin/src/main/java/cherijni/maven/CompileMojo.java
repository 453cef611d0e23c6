package cherijni.maven;

import cherijni.plugin.BuildFailure;
import cherijni.plugin.BuildLog;
import cherijni.plugin.Flags;
import cherijni.plugin.SourceFolder;
import java.io.File;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.maven.plugins.annotations.LifecyclePhase;
import org.apache.maven.plugins.annotations.Mojo;
import org.apache.maven.plugins.annotations.Parameter;

/**
 * Builds C and C++ into sandbox classes, and puts them where they are packed into the jar. The
 * folder {@code NAME} in the source folder, or the file {@code NAME.c}, is the sandbox class NAME.
 */
@Mojo(name = "compile", defaultPhase = LifecyclePhase.COMPILE, threadSafe = true)
public final class CompileMojo extends ProjectMojo {
  /** The folder that CHERI JNI is installed in. Without it, {@code PATH} is searched. */
  @Parameter(property = "cheri.home")
  private File home;

  /** The folder that holds the sources. */
  @Parameter(defaultValue = "${project.basedir}/" + SourceFolder.USUAL_PLACE)
  private File sourceDirectory;

  /** Flags for compiling and linking, after {@code -O2 -g}. */
  @Parameter private List<String> flags = new ArrayList<>();

  /** Flags for compiling C, after the others. */
  @Parameter private List<String> cFlags = new ArrayList<>();

  /** Flags for compiling C++, after the others. */
  @Parameter private List<String> cxxFlags = new ArrayList<>();

  @Parameter(defaultValue = "${project.basedir}", readonly = true)
  private File projectDirectory;

  @Parameter(defaultValue = "${project.build.directory}/cheri-jni", readonly = true)
  private File workDirectory;

  @Parameter(defaultValue = "${project.build.outputDirectory}", readonly = true)
  private File outputDirectory;

  @Override
  void run() throws IOException, BuildFailure {
    BuildLog log = new BuildLog(getLog()::debug, getLog()::info, getLog()::warn);
    new SourceFolder(projectDirectory, sourceDirectory, new Flags(flags, cFlags, cxxFlags), log)
        .build(home, workDirectory, outputDirectory);
  }
}
