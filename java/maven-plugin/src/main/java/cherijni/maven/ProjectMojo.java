package cherijni.maven;

import cherijni.plugin.BuildFailure;
import java.io.IOException;
import org.apache.maven.plugin.AbstractMojo;
import org.apache.maven.plugin.MojoExecutionException;
import org.apache.maven.plugin.MojoFailureException;
import org.apache.maven.plugins.annotations.Parameter;

/** A goal that can be skipped, and that passes over a parent POM. */
abstract class ProjectMojo extends AbstractMojo {
  /** Whether to do nothing. */
  @Parameter(property = "cheri.skip", defaultValue = "false")
  private boolean skip;

  @Parameter(defaultValue = "${project.packaging}", readonly = true)
  private String packaging;

  abstract void run() throws IOException, BuildFailure;

  @Override
  public final void execute() throws MojoExecutionException, MojoFailureException {
    if (skip || packaging.equals("pom")) {
      getLog().info("Skipped, because " + (skip ? "skip is set" : "the packaging is pom"));
      return;
    }
    try {
      run();
    } catch (BuildFailure e) {
      throw new MojoFailureException(e.getMessage(), e);
    } catch (IOException e) {
      throw new MojoExecutionException(e.toString(), e);
    }
  }
}
