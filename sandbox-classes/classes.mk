# The ready-made sandbox classes. `make NAME` builds one into build/sandboxed/cheri-jni-NAME.jar.

CLASSES := sandbox-classes
READY_MADE := $(shell sed -n 's/^\[\(.*\)\]$$/\1/p' $(CLASSES)/catalog.ini)
# $(call class_jars,NAMES)
class_jars = $(patsubst %,build/sandboxed/cheri-jni-%.jar,$1)
SHIPPED_JARS := $(call class_jars,$(filter-out sum matrix,$(READY_MADE)))
TESTED_CLASSES := $(patsubst %,build/sandboxed/lib%.so,sum matrix zlib) build/sandboxed/small/libsqlitejdbc.so \
  $(call class_jars,snappy-java turbojpeg) build/reference/libturbojpeg.so build/turbojpeg.jar

# Only the command line sets these: a folder with another version's sources, and that version's jar.
SOURCE :=
REPLACES :=

.PHONY: demo $(READY_MADE) ready-made choose-parts

ready-made: $(READY_MADE) ## Build every ready-made sandbox class; `make NAME` builds one
$(READY_MADE): %: build/sandboxed/cheri-jni-%.jar jar
	echo "Made $<"

# $(call parts,NAME): a prerequisite that stands for the class's third-party sources. In the recipe,
# $(PARTS) is the folder of links to them, and $(REPLACED) records the libraries that it replaces.
parts = build/parts/$1/choice.json
PARTS = $(patsubst %/choice.json,%,$(filter %/choice.json,$^))
REPLACED = $(if $(filter sandboxed,$*),$$(cat $(PARTS)/flags))

build/parts/%/choice.json: choose-parts | setup-build
	python3 -B tools/class_parts.py $* "--source=$(SOURCE)" "--replaces=$(REPLACES)"

# Each recipe adds its sandbox class to the prerequisites.
$(call class_jars,$(READY_MADE)): build/sandboxed/cheri-jni-%.jar: $(call parts,%) tools/class_jar.py \
  $(CLASSES)/catalog.ini $$(wildcard $(CLASSES)/$$*/*.policy $(CLASSES)/$$*/src/main/java/*/*/*.java)
	$(if $(wildcard $(CLASSES)/$*/pom.xml),$(call package,$(CLASSES)/$*))
	python3 -B tools/class_jar.py $* $(VERSION)

$(foreach name,sum matrix zlib,$(eval $(call class_jars,$(name)): build/sandboxed/lib$(name).so))

# Published sources lack the headers that `javac -h` makes. Most glue needs only jni.h from them.
build/headers/%.h:
	mkdir -p $(@D) && echo '#include <jni.h>' >$@

build/%/libsum.so: $(CLASSES)/sum/sum.c $(COMPILER)
	$(LINK) $(STRICT) -shared $< -o $@ $(SUM_FLAGS)

build/%/libmatrix.so: $(CLASSES)/matrix/matrix.c $(CLASSES)/matrix/multiply.h $(COMPILER)
	$(LINK) $(STRICT) -shared $< -o $@

build/%/libzlib.so: $(CLASSES)/zlib/zlib_jni.c build/%/zlib.a
	$(LINK) $(STRICT) -shared -isystem build/parts/zlib/zlib $^ -o $@

build/%/libchecksum.so: $(CLASSES)/demo/checksum.c build/%/zlib.a
	$(LINK) $(STRICT) -shared -isystem build/parts/zlib/zlib $^ -o $@

# The demo's second JVM calls the same C from a class that has no @Sandbox.
build/plain/libsum.so: SUM_FLAGS = \
  -DJava_cherijni_sum_Sum_sumArray=Java_cherijni_demo_PlainSum_sumArray

demo: $(patsubst %,build/sandboxed/lib%.so,zlib sum checksum) build/plain/libsum.so ## Survive an overflow in rebuilt C, and a crash in a prebuilt jar
	$(call package,$(CLASSES)/demo)
	"$(LAUNCHER)" -Djava.library.path=build/sandboxed \
	  -cp $(JAR):$(CLASSES)/sum/target/classes:$(CLASSES)/zlib/target/classes:$(CLASSES)/demo/target/classes \
	  cherijni.demo.Demo $(call source,zlib)/zlib.h build/plain
	"$(LAUNCHER)" -javaagent:$(JAR) -Dcherijni.policy=$(CLASSES)/demo/demo.policy \
	  -cp $(CLASSES)/demo/target/classes:$(CLASSES)/demo/target/dependency/zstd-jni.jar cherijni.demo.Prebuilt

include $(wildcard $(CLASSES)/*/recipe.mk)
