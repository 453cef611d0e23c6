# Sandbox classes of format 1 must keep working. This builds some with the compiler of the release
# that defined the format, taken from the history, and tests them on today's runtime.

FORMAT_1_COMMIT := 7f2f832cc4fc89da3ba2d28601f09dc5bfb71922
RELEASE := build/format-1/release
CC_format-1 = "$(CURDIR)/$(RELEASE)/build/stage/bin/cheri-cc" -O2 -g
CXX_format-1 = "$(CURDIR)/$(RELEASE)/build/stage/bin/cheri-c++" -O2 -g

$(RELEASE)/CMakeLists.txt:
	git cat-file -e $(FORMAT_1_COMMIT) || \
	  { echo "This test needs the project's history. Run: git fetch --unshallow" >&2; exit 1; }
	rm -rf $(@D) && mkdir -p $(@D)
	git archive -o $(@D).tar $(FORMAT_1_COMMIT) && tar -xf $(@D).tar -C $(@D) && rm $(@D).tar

build/format-1/compiler.stamp: $(RELEASE)/CMakeLists.txt | setup-build
	cd $(RELEASE) && "$(CURDIR)/$(STEP)" "Configuring the release of format 1" $(CONFIGURE) -B build
	$(STEP) "Building its compiler" $(NINJA) -C $(RELEASE)/build sysroot cheri-class-stub
	touch $@

# The released example of a policy is for a class named db.
build/format-1/libdb.so: $(wildcard tests/format-1/src/test/c/*) build/format-1/compiler.stamp
	$(ANNOUNCE) && $(CXX_format-1) $(STRICT) -shared -x c $(INPUTS) -x none $(filter %.cpp,$^) -o $@

# Today's conformance suite takes its natives from here: the old compiler's class, and the plain one.
OLD_NATIVES := build/format-1/suites
SUITES := tests/checked-jni/src/test/c
$(OLD_NATIVES)/sandboxed/libconformance.so: build/format-1/compiler.stamp \
  $(wildcard $(SUITES)/conformance/*.c $(SUITES)/cases/*) | test-builds
	mkdir -p $(@D) && ln -sfn ../../tests/checked-jni/plain $(OLD_NATIVES)/plain
	$(ANNOUNCE) && $(CC_format-1) -shared -fno-exceptions -I$(SUITES)/cases $(INPUTS) \
	  build/tests/checked-jni/cxx_style.cpp -o $@

.PHONY: test-format-1
test-format-1: build/format-1/libdb.so build/format-1/small/libsqlitejdbc.so
test-format-1: test-builds $(OLD_NATIVES)/sandboxed/libconformance.so
test-format-1: ## Run sandbox classes from the released compiler on today's runtime
	$(MVN_TEST) -Pformat-1 -pl tests/format-1,tests/checked-jni -am -fae \
	  "-Dsuites.natives=$(CURDIR)/$(OLD_NATIVES)" $(ONLY)'Released*Test,ConformanceTest'
