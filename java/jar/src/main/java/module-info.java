/** Runs JNI libraries in capability sandboxes. */
module cherijni {
  requires static java.compiler;
  requires static java.instrument;
  requires static java.logging;
  requires static java.management;
  requires static jdk.jfr;

  exports cherijni;
}
