package cherijni.gradle;

import cherijni.plugin.ApplicationJar;
import cherijni.plugin.SourceFolder;
import java.io.File;
import org.gradle.api.Plugin;
import org.gradle.api.Project;
import org.gradle.api.file.Directory;
import org.gradle.api.file.DirectoryProperty;
import org.gradle.api.plugins.BasePluginExtension;
import org.gradle.api.plugins.JavaPlugin;
import org.gradle.api.tasks.SourceSet;
import org.gradle.api.tasks.SourceSetContainer;
import org.gradle.api.tasks.TaskProvider;
import org.gradle.api.tasks.bundling.Jar;

/** Adds the tasks {@code compileSandboxClasses} and {@code embedAgent} to a Java project. */
public final class CheriJniPlugin implements Plugin<Project> {
  @Override
  public void apply(Project project) {
    project.getPluginManager().apply(JavaPlugin.class);
    SourceSet main =
        project
            .getExtensions()
            .getByType(SourceSetContainer.class)
            .getByName(SourceSet.MAIN_SOURCE_SET_NAME);
    TaskProvider<CompileSandboxClasses> compile =
        project
            .getTasks()
            .register(
                "compileSandboxClasses",
                CompileSandboxClasses.class,
                task -> configure(task, project));
    main.getResources().srcDir(compile.flatMap(CompileSandboxClasses::getOutputDirectory));
    project
        .getTasks()
        .register("embedAgent", EmbedAgent.class, task -> configure(task, project, main));
  }

  private static void configure(CompileSandboxClasses task, Project project) {
    Directory root = project.getLayout().getProjectDirectory();
    DirectoryProperty build = project.getLayout().getBuildDirectory();
    task.setGroup("build");
    task.setDescription("Builds C and C++ into sandbox classes.");
    task.getHome().convention(root.dir(project.getProviders().gradleProperty("cheri.home")));
    task.getSourceDirectory().convention(root.dir(SourceFolder.USUAL_PLACE));
    task.getWorkDirectory().convention(build.dir("cheri-jni/work"));
    task.getOutputDirectory().convention(build.dir("cheri-jni/classes"));
    // Only the compiler knows which headers and libraries it reads, so it is asked each time.
    task.getOutputs().upToDateWhen(unused -> false);
  }

  private static void configure(EmbedAgent task, Project project, SourceSet main) {
    BasePluginExtension base = project.getExtensions().getByType(BasePluginExtension.class);
    task.setGroup("build");
    task.setDescription("Makes a copy of an executable jar that starts the agent.");
    task.getJar()
        .convention(
            project
                .getTasks()
                .named(JavaPlugin.JAR_TASK_NAME, Jar.class)
                .flatMap(Jar::getArchiveFile));
    task.getClasspath().from(main.getRuntimeClasspath());
    File resources = main.getOutput().getResourcesDir();
    task.getPolicyResource().from(new File(resources, ApplicationJar.POLICY));
    task.getOutput()
        .convention(
            base.getLibsDirectory()
                .file(base.getArchivesName().map(name -> name + "-sandboxed.jar")));
  }
}
