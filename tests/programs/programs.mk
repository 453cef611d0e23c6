# Real C libraries, unmodified, as sandboxed programs.

PROGRAMS := tests/programs
CODECS := zlib zstd lz4
# A large real text, to compress.
CORPUS = $(call source,sqlite)/sqlite3.c

.PHONY: test-programs
test-programs: $(addprefix check-,$(CODECS) sqlite lua zlib-example pngtest own-builds)
test-programs: check-subobject-zlib check-subobject-lz4

define codec_test
build/%/test-$1: $(PROGRAMS)/codec.c $(PROGRAMS)/codec_$1.c $(wildcard $(PROGRAMS)/*.h) build/%/$1.a
	$$(LINK) $(STRICT) -isystem $$(call source,$1) $$(INPUTS) -o $$@

check-$1: build/reference/test-$1 build/sandboxed/test-$1
	$(PROGRAMS)/compare.sh test-$1 $$(CORPUS)

check-subobject-$1: build/reference/test-$1 build/subobject/test-$1
	$(PROGRAMS)/compare.sh test-$1 $$(CORPUS) subobject
endef
$(foreach codec,$(CODECS),$(eval $(call codec_test,$(codec))))

define interpreter_test
build/%/test-$1: $(PROGRAMS)/$1.c build/%/$1.a
	$$(LINK) $(STRICT) -isystem $$(call source,$1) $$(INPUTS) -lm -o $$@

check-$1: build/reference/test-$1 build/sandboxed/test-$1
	$(PROGRAMS)/compare.sh test-$1 $(PROGRAMS)/$1.$2

check-subobject-$1: build/reference/test-$1 build/subobject/test-$1
	$(PROGRAMS)/compare.sh test-$1 $(PROGRAMS)/$1.$2 subobject
endef
$(eval $(call interpreter_test,sqlite,sql))
$(eval $(call interpreter_test,lua,lua))

build/%/zlib-example: build/%/zlib-1.2.11.a
	$(LINK) -w -I$(call source,zlib-1.2.11) $(call source,zlib-1.2.11)/test/example.c $< -o $@

check-zlib-example: build/sandboxed/zlib-example
	cd $(<D) && ./$(<F)

PNG_PROGRAM = $(LINK) -w -I$(@D)/png -I$(call source,libpng) -I$(call source,zlib) \
  $(call source,libpng)/$1 $^ -lm -o $@

build/%/pngtest: build/%/png.a build/%/zlib.a
	$(call PNG_PROGRAM,pngtest.c)

build/%/pngvalid: build/%/png.a build/%/zlib.a
	$(call PNG_PROGRAM,contrib/libtests/pngvalid.c)

check-pngtest: build/sandboxed/pngtest
	cd $(<D) && ./pngtest --strict $(call source,libpng)/pngtest.png

# libpng's own scripts, one for each group of checks.
check-pngvalid: build/sandboxed/pngvalid
	cd $(<D) && for group in $(call source,libpng)/tests/pngvalid-*; do sh "$$group" || exit; done

check-own-builds: build/sandboxed/compiler.stamp
	$(PROGRAMS)/own-builds.sh
