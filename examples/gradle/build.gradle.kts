plugins { id("cherijni") }

repositories { flatDir { dirs("${property("cheri.home")}/share/java") } }

dependencies { implementation("cherijni:cheri-jni:0.1.0") }

// Builds src/main/c/words.c into libwords.so, inside the jar.
tasks.compileSandboxClasses { flagsForC.add("-std=c11") }

tasks.jar { manifest.attributes("Main-Class" to "example.Words") }
