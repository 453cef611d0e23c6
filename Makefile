# The front door: `make help` lists the targets. CMake builds the toolchain and the runtime, Maven
# builds the Java side, and the included *.mk files build libraries with the result.

PREFIX ?= /usr/local
JAVA ?= java
JVM_ARGS ?=
FUZZ_SCALE ?= 10
FUZZ_SEED ?= 100
NINJA ?= ninja
MVN ?= mvn -B --no-transfer-progress

VERSION := $(shell sed -n 's/^project.* VERSION \([0-9.]*\).*/\1/p' CMakeLists.txt)
STAGE := build/stage
JAR := $(STAGE)/share/java/cheri-jni.jar
# $(STEP) TITLE COMMAND shows the title, and the command's output only if it fails.
STEP := tools/step.sh
EXTRA_SETUPS := setup-test setup-lint setup-bench setup-rivals
CONFIGURE := cmake -S . -G Ninja -DCMAKE_BUILD_TYPE=Release \
  -DCMAKE_C_COMPILER=clang-22 -DCMAKE_CXX_COMPILER=clang++-22
# Surefire wants a path, where people type a command.
LAUNCHER = $(or $(shell command -v "$(JAVA)"),$(error JAVA=$(JAVA) is not a Java launcher))
# JDK 18 to 23 have a SecurityManager for the tests to install, but only on request.
ALLOW_MANAGER = $(shell "$(LAUNCHER)" -version 2>&1 | grep -qE '"(1[89]|2[0-3])[."]' && \
  echo -Djava.security.manager=allow)
MVN_TEST = $(MVN) verify "-Djvm=$(LAUNCHER)" "-Dtest.jvmArgs=$(JVM_ARGS) $(ALLOW_MANAGER)"
# $(MVN_TEST) $(ONLY)CLASSES runs only those test classes.
ONLY := -Dsurefire.failIfNoSpecifiedTests=false -Dtest=
# $(call package,MODULES). Modules share their parents, so Maven runs one at a time.
package = $(STEP) "Packaging $1" flock build $(MVN) package -Dmaven.test.skip -am $(addprefix -pl ,$1)

MAKEFLAGS += --no-builtin-rules --no-print-directory --jobs=$(shell nproc)
# `make V=1` shows the commands and all their output.
$(V).SILENT:
.DELETE_ON_ERROR:
.SECONDARY:
.SECONDEXPANSION:
.PHONY: all help toolchain jar install dist clean lint format
.PHONY: test test-builds test-native test-java test-jni test-matrix test-slow fuzz
.PHONY: setup-build $(EXTRA_SETUPS)

all: jar ## Build the compiler, the runtime and the jar in build/stage
	echo "CHERI JNI is built, in $(STAGE). Next: make demo, or make install PREFIX=~/.local"

include tools/variants.mk tools/libraries.mk tools/sanitizers.mk sandbox-classes/classes.mk
include tests/programs/programs.mk tests/format-1/format-1.mk bench/bench.mk
include tests/published-jars/published-jars.mk java/gradle-plugin/gradle.mk tests/ready-made/ready-made.mk examples/examples.mk

help: ## List these targets
	sed -n 's/^\([a-z0-9-]*\):.* ## /\1\t/p' $(MAKEFILE_LIST) | expand -t 18

$(EXTRA_SETUPS): setup-build
setup-build $(EXTRA_SETUPS):
	tools/setup.sh $(@:setup-%=%)

build/build.ninja: | setup-build
	$(STEP) "Configuring the build" $(CONFIGURE) -B build

toolchain: build/build.ninja
	$(STEP) "Building the compiler, the runtime and the sandbox's C library" $(NINJA) -C build

jar: toolchain
	$(call package,java/jar)

install: toolchain ## Copy the product to PREFIX; it can be moved afterwards
	$(call package,java/jar java/maven-plugin)
	mkdir -p "$(DESTDIR)$(PREFIX)"
	cp -R --remove-destination $(STAGE)/. "$(DESTDIR)$(PREFIX)"
	for jar in $(wildcard $(SHIPPED_JARS)); do cp $$jar "$(DESTDIR)$(PREFIX)/share/java"; done
	echo "Installed in $(DESTDIR)$(PREFIX)"

dist: toolchain $(SHIPPED_JARS) ## Make a tarball, a Debian package and the jars in build/dist
	$(call package,java/jar java/maven-plugin) -Pdist
	tools/dist.sh $(VERSION) $(SHIPPED_JARS)

test: ## Run the tests; JAVA=launcher chooses the JVM
	$(MAKE) test-native
	$(MAKE) test-programs $(TESTED_CLASSES)
	$(MAKE) test-java
	$(MAKE) demo

# Configuring again finds the tools that set-up has just installed.
test-builds: toolchain setup-test
	tools/python.sh -c 'import z3'
	$(STEP) "Configuring the tests" $(CONFIGURE) -B build
	$(STEP) "Building the tests" $(NINJA) -C build tests/all

test-native: test-builds jar
	python3 -B -m unittest discover -b -s tools
	ctest --test-dir build --output-on-failure --no-tests=error --parallel $$(nproc)

test-java: test-builds $(TESTED_CLASSES)
	$(MVN_TEST) "-DexcludedGroups=$(SKIP)"

test-jni: test-builds
	$(MVN_TEST) -q -pl tests/checked-jni -am "-DexcludedGroups=$(SKIP)"

test-matrix: test-builds ## Run the JNI suites on JDK 8, 17, 21 and 25, under each collector
	+tools/test-matrix.sh

test-slow: check-pngvalid test-builds $(TESTED_CLASSES) ## Run the tests that are too slow for every change
	$(MAKE) test-sanitizers
	$(MAKE) test-classes
	$(MAKE) example-kafka
	$(MAKE) example-spark "JVM_ARGS=-Dblocks=40 -Druns=1"
	$(MVN_TEST) -pl tests/published-jars -am -Dtests.slow=true
	$(MVN_TEST) -pl tests/checked-jni -am $(ONLY)LeakTest -Dsuites.faults=100000 \
	  -Djunit.jupiter.execution.timeout.default=30m -Dsurefire.timeout=3600

fuzz: test-builds ## Fuzz the compiler, the policy parser, the gate, the broker and the JNI; FUZZ_SCALE multiplies the length
	tests/csmith/compare.py --seed $(FUZZ_SEED) --seconds $$((180 * $(FUZZ_SCALE)))
	build/tests/policy/policy-fuzzer -max_total_time=$$((60 * $(FUZZ_SCALE))) -print_funcs=0 \
	  -seed_inputs=tests/policy/example.policy
	CHERI_FUZZ_SEEDS=$$((1000 * $(FUZZ_SCALE))) build/tests/process/filter/filter-tests \
	  '--gtest_filter=Linux.*RandomPolicies'
	ctest --test-dir build --output-on-failure --no-tests=error -R '^kernel-probe$$'
	CHERI_FUZZ_SEEDS=$$((10 * $(FUZZ_SCALE))) build/tests/kernel/kernel-tests \
	  '--gtest_filter=RandomCalls.*'
	CHERI_FUZZ_SEEDS=$$((20 * $(FUZZ_SCALE))) build/tests/process/broker/broker-tests \
	  '--gtest_filter=RandomNotifications.*'
	$(MVN_TEST) -pl tests/checked-jni -am -Dsuites.sequences=$$((20000 * $(FUZZ_SCALE))) \
	  -Djunit.jupiter.execution.timeout.default=$$((5 * $(FUZZ_SCALE)))m \
	  -Dsurefire.timeout=$$((1200 * $(FUZZ_SCALE)))

lint: setup-lint test-builds ## Run every linter
	tools/lint.sh

format: setup-lint ## Format every source file
	tools/lint.sh --format

clean: ## Remove all that was built; downloads stay cached
	rm -rf build java/gradle-plugin/build java/gradle-plugin/.gradle
	find . -name target -type d -prune -exec rm -r {} +
