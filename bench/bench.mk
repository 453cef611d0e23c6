# What the benchmarks run. The harness asks for the files that its rows need.

WORKLOAD_FILES := bench/workloads/main.c bench/workloads/workload.h $(wildcard $(PROGRAMS)/*.h)
WORKLOAD = $(LINK) $(STRICT) -I$(PROGRAMS) $(INPUTS) -lm $(WORKLOAD_FLAGS_$*) -o $@

define codec_workload
build/%/bench-$1: bench/workloads/codec.c $(PROGRAMS)/codec_$1.c $(WORKLOAD_FILES) build/%/$1.a
	$$(WORKLOAD) -isystem $$(call source,$1)
endef
$(foreach codec,$(CODECS),$(eval $(call codec_workload,$(codec))))

build/%/bench-sqlite: bench/workloads/sqlite.c $(WORKLOAD_FILES) build/%/sqlite.a
	$(WORKLOAD) -isystem $(call source,sqlite)

build/%/bench-lua: bench/workloads/lua.c $(WORKLOAD_FILES) build/%/lua.a
	$(WORKLOAD) -isystem $(call source,lua)

build/%/bench-system: bench/workloads/system.c $(WORKLOAD_FILES) $(COMPILER)
	$(WORKLOAD)

build/%/bench-libc: bench/workloads/libc.c $(WORKLOAD_FILES) $(COMPILER)
	$(WORKLOAD)

# The command that links Lua, for the harness to time without make.
build/%/link-lua.sh: bench/workloads/lua.c $(WORKLOAD_FILES) build/%/lua.a
	echo '$(CC_$*) -I$(PROGRAMS) $(INPUTS) -lm -isystem $(call source,lua) -o "$$1"' >$@

# The sandboxed link writes debug information, so its baseline does too.
CC_debuggable = $(CC_plain) -g
CC_spectre = $(CC_sandboxed) -fspectre
CC_fence = $(CC_sandboxed) -fspectre=fence
build/spectre/compiler.stamp build/fence/compiler.stamp: build/sandboxed/compiler.stamp

WORKLOAD_FLAGS_wasm := -Wl,-z,stack-size=1048576
build/wasm/sqlite.a: SQLITE_FLAGS += -DSQLITE_THREADSAFE=0 -DSQLITE_OMIT_WAL

# SQLite imports WASI's file calls too, but never makes them for a database in memory.
$(addprefix build/wasm2c/bench-,$(CODECS) sqlite): build/wasm2c/bench-%: \
  build/wasm/bench-% bench/wasm/host.c
	$(ANNOUNCE) && mkdir -p $@.translated
	wasm2c -n workload $< -o $@.translated/workload.wasm.c
	$(CC_plain) -w -I$@.translated $@.translated/workload.wasm.c bench/wasm/host.c \
	  /usr/share/wabt/wasm2c/wasm-rt-impl.c -lm -Wl,--unresolved-symbols=ignore-all -o $@

NATIVES := bench/jni/natives.c bench/jni/job.c bench/jni/job.h $(CLASSES)/matrix/multiply.h
natives = $(ANNOUNCE) && mkdir -p $(@D) && $1 $(STRICT) -std=gnu23 -shared -I$(CLASSES)/matrix -I$(PROGRAMS) \
  -isystem $(call source,zlib) $(INPUTS) -o $@

build/%/libbench.so: $(NATIVES) bench/jni/direct.c build/%/zlib.a
	$(call natives,$(CC_$*))

build/copy/libbench.so: $(NATIVES) bench/jni/copy.c build/plain/zlib.a
	$(call natives,$(CC_plain))

# From JDK 22, G1 can pin one array, so the newest JDK is the default here.
BENCH_JAVA = $(if $(filter file,$(origin JAVA)),$(shell tools/jdk.sh 25 2>/dev/null || echo java),$(JAVA))
BENCH = tools/python.sh -m bench.harness --java "$(BENCH_JAVA)" $(BENCH_ARGS)

.PHONY: bench bench-build bench-quick bench-quick-build bench-jar
bench-quick: setup-bench ## Time the sandbox against plain code; under five minutes once built
	+$(BENCH) --quick

bench-quick-build: setup-bench ## Build for that and count instructions, which needs no quiet machine
	+$(BENCH) --quick --build-only

bench: setup-bench setup-rivals ## The same, and the other ways to contain a library; about ten minutes once built
	+$(BENCH)

bench-build: setup-bench setup-rivals ## Build for that and count instructions
	+$(BENCH) --build-only

bench-jar: toolchain
	$(call package,bench) -Pbench
