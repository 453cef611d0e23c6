rootProject.name = "words"

// The plugin comes from the installation.
buildscript {
    val home = providers.gradleProperty("cheri.home").get()
    dependencies { classpath(files("$home/share/java/cheri-jni-gradle-plugin.jar")) }
}
