# The Gradle plugin. No other target needs Gradle.

.PHONY: gradle-plugin test-gradle

gradle-plugin: ## Build the Gradle plugin, for the next make install or make dist
	gradle=$$(tools/gradle.sh) && \
	  $(STEP) "Packaging java/gradle-plugin" "$$gradle" --no-daemon --offline -p java/gradle-plugin build
	install -D -m 644 -t $(STAGE)/share/java java/gradle-plugin/build/libs/cheri-jni-gradle-plugin.jar

test-gradle: toolchain gradle-plugin ## Test the Gradle plugin and its example
	$(MVN_TEST) -pl tests/api-and-agent -am $(ONLY)GradleTest "-Dtests.gradle=$$(tools/gradle.sh)"
