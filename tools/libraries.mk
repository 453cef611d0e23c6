# Third-party libraries, unmodified, as static archives in every variant.

# $(call archive,FLAGS AND SOURCES)
define archive
$(ANNOUNCE)
rm -rf $@ $@.objects && mkdir -p $@.objects
cd $@.objects && $(CC_$*) -w -c $1
llvm-ar-22 rcs $@ $@.objects/*.o && rm -r $@.objects
endef

# $(call cmake_archive,FOLDER,TARGET,OPTIONS): the library's own CMake build, in $(@D).
define cmake_archive
rm -rf $(@D)
CMAKE_POLICY_VERSION_MINIMUM=3.5 $(STEP) "Configuring $(@D)" \
  cmake -S $1 -B $(@D) -G Ninja -Wno-dev $(CMAKE_$*) $3
$(STEP) "Building $@" $(NINJA) -C $(@D) $2
endef

# The ready-made class links this too, so `make zlib SOURCE=folder` can choose its sources.
build/%/zlib.a: build/parts/zlib/choice.json $(COMPILER)
	$(call archive,-DHAVE_UNISTD_H "$(CURDIR)"/build/parts/zlib/zlib/*.c)

build/%/zlib-1.2.11.a: $(COMPILER)
	$(call archive,-DHAVE_UNISTD_H $(call source,zlib-1.2.11)/*.c)

build/%/zstd.a: $(COMPILER)
	$(call archive,-DZSTD_DISABLE_ASM -DZSTD_TRACE=0 \
	  $(foreach part,common compress decompress,$(call source,zstd)/$(part)/*.c))

build/%/lz4.a: $(COMPILER)
	$(call archive,$(call source,lz4)/*.c)

build/%/lua.a: $(COMPILER)
	$(call archive,-DLUA_USE_POSIX $(call source,lua)/*.c)

SQLITE_FLAGS := -DSQLITE_ENABLE_COLUMN_METADATA -DSQLITE_ENABLE_MATH_FUNCTIONS \
  -DSQLITE_DEFAULT_MEMSTATUS=0 -DHAVE_USLEEP

build/%/sqlite.a: $(COMPILER)
	$(call archive,$(SQLITE_FLAGS) $(call source,sqlite)/sqlite3.c)

build/%/png.a: $(COMPILER)
	mkdir -p $(@D)/png && cp $(call source,libpng)/scripts/pnglibconf.h.prebuilt $(@D)/png/pnglibconf.h
	$(call archive,-I../png -I$(call source,zlib) $(foreach part,. error. get. mem. pread. read. \
	  rio. rtran. rutil. set. trans. wio. write. wtran. wutil.,$(call source,libpng)/png$(part)c))
