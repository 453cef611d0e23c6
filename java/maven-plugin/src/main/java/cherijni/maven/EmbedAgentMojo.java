package cherijni.maven;

import cherijni.plugin.ApplicationJar;
import cherijni.plugin.BuildFailure;
import java.io.File;
import java.io.IOException;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.maven.artifact.Artifact;
import org.apache.maven.plugins.annotations.LifecyclePhase;
import org.apache.maven.plugins.annotations.Mojo;
import org.apache.maven.plugins.annotations.Parameter;
import org.apache.maven.plugins.annotations.ResolutionScope;

/** Adds the agent and the policy to an executable jar, so that {@code java -jar} needs no flag. */
@Mojo(
    name = "embed-agent",
    defaultPhase = LifecyclePhase.PACKAGE,
    requiresDependencyResolution = ResolutionScope.COMPILE_PLUS_RUNTIME,
    threadSafe = true)
public final class EmbedAgentMojo extends ProjectMojo {
  /** The jar to change. Without it, that is the project's main artifact. */
  @Parameter private File jar;

  /**
   * The policy file. Without it, that is the project's resource {@code cherijni.policy}, if any.
   */
  @Parameter private File policy;

  @Parameter(defaultValue = "${project.artifact}", readonly = true)
  private Artifact artifact;

  @Parameter(defaultValue = "${project.artifacts}", readonly = true)
  private Set<Artifact> dependencies;

  @Parameter(defaultValue = "${project.build.outputDirectory}", readonly = true)
  private File outputDirectory;

  @Override
  void run() throws IOException, BuildFailure {
    File target = jar != null ? jar : artifact.getFile();
    if (target == null || !target.isFile()) {
      throw new BuildFailure(
          (jar != null ? jar + " does not exist" : "the project has no jar yet")
              + "; run this goal in the package phase, after the plugin that makes the jar");
    }
    File resource = new File(outputDirectory, ApplicationJar.POLICY);
    File chosen = policy == null && resource.isFile() ? resource : policy;
    List<File> classPath =
        dependencies.stream().map(Artifact::getFile).collect(Collectors.toList());
    new ApplicationJar(target).embedAgent(classPath, chosen, target);
    getLog()
        .info(target.getName() + " starts the agent" + (chosen == null ? "" : " with " + chosen));
  }
}
