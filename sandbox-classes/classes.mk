# The ready-made sandbox classes. `make NAME` builds one into build/sandboxed.

CLASSES := sandbox-classes
TESTED_CLASSES := $(patsubst %,build/sandboxed/lib%.so,sum matrix zlib sqlitejdbc snappyjava turbojpeg) \
  build/reference/libturbojpeg.so build/turbojpeg.jar

.PHONY: demo sum matrix zlib

sum: build/sandboxed/libsum.so
matrix: build/sandboxed/libmatrix.so
zlib: build/sandboxed/libzlib.so
sum matrix zlib:
	$(call package,$(CLASSES)/$@)

build/%/libsum.so: $(CLASSES)/sum/sum.c $(COMPILER)
	$(LINK) $(STRICT) -shared $< -o $@ $(SUM_FLAGS)

build/%/libmatrix.so: $(CLASSES)/matrix/matrix.c $(CLASSES)/matrix/multiply.h $(COMPILER)
	$(LINK) $(STRICT) -shared $< -o $@

build/%/libzlib.so: $(CLASSES)/zlib/zlib_jni.c build/%/zlib.a
	$(LINK) $(STRICT) -shared -isystem $(call source,zlib) $^ -o $@

build/%/libchecksum.so: $(CLASSES)/demo/checksum.c build/%/zlib.a
	$(LINK) $(STRICT) -shared -isystem $(call source,zlib) $^ -o $@

# The demo's second JVM calls the same C from a class that has no @Sandbox.
build/plain/libsum.so: SUM_FLAGS = \
  -DJava_cherijni_sum_Sum_sumArray=Java_cherijni_demo_PlainSum_sumArray

demo: $(patsubst %,build/sandboxed/lib%.so,zlib sum checksum) build/plain/libsum.so ## Run zlib in a sandbox, and survive an overflow
	$(call package,$(CLASSES)/demo)
	"$(LAUNCHER)" -Djava.library.path=build/sandboxed \
	  -cp $(JAR):$(CLASSES)/sum/target/classes:$(CLASSES)/zlib/target/classes:$(CLASSES)/demo/target/classes \
	  cherijni.demo.Demo $(call source,zlib)/zlib.h build/plain

include $(wildcard $(CLASSES)/*/recipe.mk)
