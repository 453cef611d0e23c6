$(call class_jars,sqlite-jdbc): build/sandboxed/libsqlitejdbc.so

# What `PRAGMA compile_options` shows of the jar's own library.
SQLITE_JDBC_FLAGS := -DHAVE_ISNAN -DHAVE_USLEEP $(addprefix -DSQLITE_, \
  DEFAULT_FILE_PERMISSIONS=0666 DEFAULT_MEMSTATUS=0 DISABLE_PAGECACHE_OVERFLOW_STATS \
  $(addprefix ENABLE_,COLUMN_METADATA DBSTAT_VTAB FTS3 FTS3_PARENTHESIS FTS5 LOAD_EXTENSION \
    MATH_FUNCTIONS RTREE STAT4) \
  $(addprefix MAX_,ATTACHED=125 COLUMN=32767 FUNCTION_ARG=127 LENGTH=2147483647 \
    MMAP_SIZE=1099511627776 PAGE_COUNT=4294967294 SQL_LENGTH=1073741824 VARIABLE_NUMBER=250000))

build/%/libsqlitejdbc.so: $(call parts,sqlite-jdbc) build/headers/NativeDB.h $(COMPILER)
	$(LINK) -w -shared $(REPLACED) $(SQLITE_JDBC_FLAGS) -Ibuild/headers -I$(PARTS)/sqlite \
	  $(PARTS)/glue/NativeDB.c $(PARTS)/sqlite/sqlite3.c -lm -o $@

# `make test` links the SQLite that it has compiled already, which lacks those extensions.
build/%/small/libsqlitejdbc.so: $(call parts,sqlite-jdbc) build/headers/NativeDB.h build/%/sqlite.a
	mkdir -p $(@D)
	$(LINK) -w -shared $(REPLACED) -Ibuild/headers -I$(PARTS)/sqlite $(PARTS)/glue/NativeDB.c $(INPUTS) -lm -o $@
