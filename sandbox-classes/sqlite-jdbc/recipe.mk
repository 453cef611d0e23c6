.PHONY: sqlite-jdbc
sqlite-jdbc: build/sandboxed/libsqlitejdbc.so jar ## Build the sandbox class for sqlite-jdbc

# The sources jar lacks the header that `javac -h` makes. All the glue needs of it is jni.h.
build/sqlite-jdbc/NativeDB.h:
	mkdir -p $(@D) && echo '#include <jni.h>' >$@

build/%/libsqlitejdbc.so: build/sqlite-jdbc/NativeDB.h build/%/sqlite.a
	$(LINK) -w -shared -I$(<D) -I$(call source,sqlite) \
	  $(call source,sqlite-jdbc)/org/sqlite/core/NativeDB.c $(INPUTS) -lm -o $@
