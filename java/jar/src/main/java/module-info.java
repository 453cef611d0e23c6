/** Runs JNI libraries in capability sandboxes. */
module cherijni {
  requires java.logging;
  requires java.management;
  requires static java.compiler;
  requires static java.instrument;
  requires static jdk.jfr;

  exports cherijni;
}
