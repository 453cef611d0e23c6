$(call class_jars,lz4-java): build/sandboxed/liblz4-java.so

LZ4_HEADERS := $(patsubst %,build/headers/net_jpountz_%JNI.h,lz4_LZ4 xxhash_XXHash)

build/%/liblz4-java.so: $(call parts,lz4-java) $(LZ4_HEADERS) $(COMPILER)
	$(LINK) -w -shared $(REPLACED) -Ibuild/headers -I$(PARTS)/lz4 \
	  $(PARTS)/glue/*.c $(addprefix $(PARTS)/lz4/,lz4.c lz4hc.c xxhash.c) -o $@
