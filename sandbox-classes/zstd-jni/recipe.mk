$(call class_jars,zstd-jni): build/sandboxed/libzstd-jni.so

# As zstd-jni builds it, but without the assembly.
ZSTD_JNI_FLAGS := -DZSTD_LEGACY_SUPPORT=4 -DZSTD_MULTITHREAD=1 -DZSTD_DISABLE_ASM -DZSTD_TRACE=0

build/%/libzstd-jni.so: $(call parts,zstd-jni) $(COMPILER)
	$(LINK) -w -shared $(REPLACED) $(ZSTD_JNI_FLAGS) $(addprefix -I$(PARTS)/zstd/,. common legacy) \
	  $(PARTS)/glue/jni_*.c $(patsubst %,$(PARTS)/zstd/%/*.c,common compress decompress dictBuilder) \
	  $(PARTS)/zstd/legacy/zstd_v0[4-7].c -o $@
