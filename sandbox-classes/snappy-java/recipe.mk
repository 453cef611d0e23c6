$(call class_jars,snappy-java): build/sandboxed/libsnappyjava.so

build/%/snappy/libsnappy.a: $(call parts,snappy-java) $(COMPILER)
	$(call cmake_archive,$(PARTS)/snappy,snappy,-DSNAPPY_BUILD_TESTS=OFF -DSNAPPY_BUILD_BENCHMARKS=OFF)

build/%/libsnappyjava.so: build/%/snappy/libsnappy.a $(call parts,snappy-java)
	$(ANNOUNCE) && $(CXX_$*) -w -shared $(REPLACED) -I$(<D) -I$(PARTS)/snappy \
	  $(PARTS)/glue/SnappyNative.cpp $< -o $@
