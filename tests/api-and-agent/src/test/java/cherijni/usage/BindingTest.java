package cherijni.usage;

import org.junit.jupiter.api.Test;

class BindingTest extends ProbeTestBase {
  private static final String LINK_ERROR = "java.lang.UnsatisfiedLinkError: ";

  @Test
  void classAnnotationCoversMethodsThatHaveNoneOfTheirOwn() throws Exception {
    assertSteps(SANDBOXED, "bind=Annotated bind=Annotated annotated", "done", "done", "1 2 1");
  }

  @Test
  void neitherWayOfBindingInitialisesAClass() throws Exception {
    assertSteps(SANDBOXED, "bind=Prepared loadLibrary=probe next", "done", "done", "1 sandboxed");
  }

  @Test
  void bindUsesTheFileThatSystemLoadGave() throws Exception {
    assertSteps("", "load=sandboxed/libprobe.so bind=Annotated annotated", "done", "done", "1 2 1");
  }

  @Test
  void threadsThatStartTheRuntimeTogetherShareOneSandbox() throws Exception {
    assertSteps(
        SANDBOXED, "race=sandboxed/libprobe.so next annotated", "done", "1 sandboxed", "2 3 1");
  }

  @Test
  void systemLoadWaitsForNoThreadThatWaitsForIt() throws Exception {
    assertSteps(
        SANDBOXED,
        "loadInCrowd=sandboxed/libprobe.so next annotated",
        "done",
        "1 sandboxed",
        "2 3 1");
  }

  @Test
  void policyGivesTheScopeOfMethodsWithNoAnnotation() throws Exception {
    shell.write("policy", "probe.scope = method");
    assertSteps(
        SANDBOXED + POLICY,
        "loadLibrary=probe next next annotated",
        "done",
        "1 sandboxed",
        "1 sandboxed",
        "1 2 1");
  }

  @Test
  void libraryMayRegisterTheMethodsOfTheJarThatLoadedIt() throws Exception {
    assertSteps("", "load=sandboxed/libregistered.so nextAlone", "done", "42 true");
  }

  @Test
  void bindSaysWhyItFails() throws Exception {
    assertSteps("", "bind=Annotated", LINK_ERROR + "cannot find .*libprobe.so.*");
    assertSteps("-Djava.library.path=plain", "bind=Annotated", LINK_ERROR + ".*plain/.*cheri-cc.*");
    assertSteps(
        SANDBOXED,
        "'bind=Main$Incomplete' bind=Library",
        LINK_ERROR + ".*missing.*Java_app_Main_00024Incomplete_undefined___3I.*",
        LINK_ERROR + "app.Library has no native method with @Sandbox");
    shell.run("mv sandboxed/libregistered.so sandboxed/libprobe.so");
    assertSteps(SANDBOXED, "bind=Annotated", LINK_ERROR + ".*linked as .* registered, not probe.*");
  }

  @Test
  void wrongPolicyStopsEveryAttempt() throws Exception {
    assertSteps(SANDBOXED + POLICY, "bind=Annotated", LINK_ERROR + "cannot read .*=policy.*");
    shell.write("policy", "probe.raed = /");
    assertSteps(
        SANDBOXED + POLICY,
        "bind=Annotated loadLibrary=probe next",
        LINK_ERROR + "policy:1.*raed.*",
        LINK_ERROR + "policy:1.*raed.*",
        LINK_ERROR + ".*next.*");
  }

  @Test
  void policyBuiltInJavaIsCheckedAndMustComeFirst() throws Exception {
    assertSteps(
        SANDBOXED,
        "setPolicy=thraeds setPolicy=threads bind=Annotated setPolicy=threads",
        "java.lang.IllegalArgumentException: .*thraeds.*",
        "done",
        "done",
        "java.lang.IllegalStateException: .*");
  }

  @Test
  void resourceIsLoadedAndLeavesNoFileThatASandboxCouldChange() throws Exception {
    shell.run("mkdir temporary");
    assertSteps(
        "-Dcherijni.tmpdir=temporary -cp \"$JAR:$MODULE/target/test-classes:sandboxed\"",
        "bind=Annotated list=temporary annotated",
        "done",
        "[]",
        "1 2 1");
  }

  @Test
  void unusableTemporaryFolderComesWithAdvice() throws Exception {
    assertSteps(
        SANDBOXED + "-Djava.io.tmpdir=absent",
        "bind=Annotated",
        LINK_ERROR + ".*-Dcherijni.tmpdir");
    assertSteps(
        SANDBOXED + "-Djava.io.tmpdir=absent -Dcherijni.tmpdir=.", "bind=Annotated", "done");
  }
}
