.PHONY: snappy-java
snappy-java: build/sandboxed/libsnappyjava.so jar ## Build the sandbox class for snappy-java

# The library for Linux on x86-64 in snappy-java-1.1.10.8.jar.
build/sandboxed/libsnappyjava.so: private REPLACES = \
  --replaces=sha256:1b6b9db29b2603be5bb69bf76af473731499a92db3defab605ef98d4656583e4

build/%/libsnappyjava.so: build/%/snappy/libsnappy.a
	$(ANNOUNCE) && $(CXX_$*) -w -shared $(REPLACES) -I$(<D) -I$(call source,snappy) \
	  $(call source,snappy-java)/org/xerial/snappy/SnappyNative.cpp $< -o $@
