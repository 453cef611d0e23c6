$(call class_jars,netty-epoll): build/sandboxed/libnetty_transport_native_epoll_x86_64.so

build/%/libnetty_transport_native_epoll_x86_64.so: $(call parts,netty-epoll) $(COMPILER)
	$(LINK) -w -shared $(REPLACED) $(foreach part,glue unix util,-I$(PARTS)/$(part) $(PARTS)/$(part)/*.c) -o $@
