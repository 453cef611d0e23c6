# The runtime under the sanitizers. Each has a build folder of its own: see cmake/Sanitizers.cmake.

SANITIZERS_address := address,undefined
SANITIZERS_thread := thread
SANITIZED_JAR := build/sanitized-address/cheri-jni.jar

.PHONY: test-sanitizers test-sanitized-jni
test-sanitizers: ## Run the runtime's tests and the JNI suites under the sanitizers
	$(MAKE) test-sanitized-address
	$(MAKE) test-sanitized-thread
	$(MAKE) test-sanitized-jni

build/sanitized-%/build.ninja: | setup-test
	$(STEP) "Configuring $(@D)" $(CONFIGURE) -B $(@D) -DSANITIZERS=$(SANITIZERS_$*)

test-sanitized-address test-sanitized-thread: test-sanitized-%: build/sanitized-%/build.ninja toolchain
	$(STEP) "Building $(<D)" $(NINJA) -C $(<D) machine-test kernel-tests
	ctest --test-dir $(<D) --output-on-failure --no-tests=error -R '^(machine-test|kernel-tests)$$'

# ThreadSanitizer cannot see how the JVM synchronises, so the suites run under the other two.
test-sanitized-jni: build/sanitized-address/build.ninja test-builds jar
	$(STEP) "Building $(SANITIZED_JAR)" $(NINJA) -C $(<D) cheri-jni-runtime
	install -D -t $(<D)/jar/cherijni/linux-x86_64 $(<D)/stage/lib/cheri-jni/libcheri-jni.so
	cp $(JAR) $(SANITIZED_JAR) && jar uf $(SANITIZED_JAR) -C $(<D)/jar cherijni/linux-x86_64/libcheri-jni.so
	$(MVN_TEST) -pl tests/checked-jni -am "-Dsanitized.jar=$(CURDIR)/$(SANITIZED_JAR)" \
	  "-Dsanitized.preload=$$(clang-22 -print-file-name=libclang_rt.asan-x86_64.so)"
