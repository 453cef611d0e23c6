.PHONY: sqlite-jdbc
sqlite-jdbc: build/sandboxed/libsqlitejdbc.so jar ## Build the sandbox class for sqlite-jdbc

# The sources jar lacks the header that `javac -h` makes. All the glue needs of it is jni.h.
build/sqlite-jdbc/NativeDB.h:
	mkdir -p $(@D) && echo '#include <jni.h>' >$@

# The library for Linux on x86-64 in sqlite-jdbc-3.50.2.0.jar.
build/sandboxed/libsqlitejdbc.so: private REPLACES = \
  --replaces=sha256:4c3e96207dbd5370f101af7bbc1bf8dd2599a42a47e145c709464b654df37fa4

build/%/libsqlitejdbc.so: build/sqlite-jdbc/NativeDB.h build/%/sqlite.a
	$(LINK) -w -shared $(REPLACES) -I$(<D) -I$(call source,sqlite) \
	  $(call source,sqlite-jdbc)/org/sqlite/core/NativeDB.c $(INPUTS) -lm -o $@
