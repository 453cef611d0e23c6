# What the benchmarks run. bench/run.py asks for the files that its rows need.

WORKLOAD_FILES := bench/workloads/main.c bench/workloads/workload.h $(wildcard $(PROGRAMS)/*.h)
WORKLOAD = $(CC_$*) $(STRICT) -I$(PROGRAMS) $(INPUTS) -lm $(WORKLOAD_FLAGS_$*) -o $@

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
