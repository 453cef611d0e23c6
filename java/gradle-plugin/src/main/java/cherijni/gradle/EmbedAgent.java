package cherijni.gradle;

import cherijni.plugin.ApplicationJar;
import cherijni.plugin.BuildFailure;
import java.io.File;
import java.io.IOException;
import org.gradle.api.DefaultTask;
import org.gradle.api.GradleException;
import org.gradle.api.file.ConfigurableFileCollection;
import org.gradle.api.file.RegularFileProperty;
import org.gradle.api.tasks.Classpath;
import org.gradle.api.tasks.InputFile;
import org.gradle.api.tasks.InputFiles;
import org.gradle.api.tasks.Optional;
import org.gradle.api.tasks.OutputFile;
import org.gradle.api.tasks.PathSensitive;
import org.gradle.api.tasks.PathSensitivity;
import org.gradle.api.tasks.TaskAction;
import org.gradle.work.DisableCachingByDefault;

/** Copies an executable jar, with the agent and the policy, so that it needs no flag. */
@DisableCachingByDefault(because = "Copying the jar is as quick as fetching it")
public abstract class EmbedAgent extends DefaultTask {
  @InputFile
  @PathSensitive(PathSensitivity.NONE)
  public abstract RegularFileProperty getJar();

  /** The policy file. Without it, that is {@link #getPolicyResource}. */
  @InputFile
  @Optional
  @PathSensitive(PathSensitivity.NONE)
  public abstract RegularFileProperty getPolicy();

  /** The project's resource {@code cherijni.policy}, which need not exist. */
  @InputFiles
  @PathSensitive(PathSensitivity.NONE)
  public abstract ConfigurableFileCollection getPolicyResource();

  /** Where {@code cheri-jni.jar} is found. */
  @Classpath
  public abstract ConfigurableFileCollection getClasspath();

  @OutputFile
  public abstract RegularFileProperty getOutput();

  @TaskAction
  public void embed() throws IOException {
    File resource =
        getPolicyResource().getFiles().stream().filter(File::isFile).findFirst().orElse(null);
    try {
      new ApplicationJar(getJar().get().getAsFile())
          .embedAgent(
              getClasspath().getFiles(),
              getPolicy().isPresent() ? getPolicy().get().getAsFile() : resource,
              getOutput().get().getAsFile());
    } catch (BuildFailure e) {
      throw new GradleException(e.getMessage());
    }
  }
}
