.PHONY: snappy-java
snappy-java: build/sandboxed/libsnappyjava.so jar ## Build the sandbox class for snappy-java

build/%/libsnappyjava.so: build/%/snappy/libsnappy.a
	$(ANNOUNCE) && $(CXX_$*) -w -shared -I$(<D) -I$(call source,snappy) \
	  $(call source,snappy-java)/org/xerial/snappy/SnappyNative.cpp $< -o $@
