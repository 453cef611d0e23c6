# One recipe builds a library in several ways. In a rule for build/%/NAME, the stem is the variant:
#   sandboxed  cheri-cc
#   subobject  cheri-cc -fsubobject-bounds
#   plain      the best ordinary clang build, which benchmarks compare with
#   reference  a plain build that is quick to make, which tests compare with
#   asan, wasm the other contenders in benchmarks

JDK = $(or $(JAVA_HOME),$(shell dirname "$$(dirname "$$(readlink -f "$$(command -v javac)")")"))
HOST_FLAGS = -fPIC -fvisibility=hidden -fuse-ld=lld -Qunused-arguments \
  -I"$(JDK)/include" -I"$(JDK)/include/linux"

CC_sandboxed = "$(CURDIR)/$(STAGE)/bin/cheri-cc" -O2 -g
CXX_sandboxed = "$(CURDIR)/$(STAGE)/bin/cheri-c++" -O2 -g
CC_subobject = $(CC_sandboxed) -fsubobject-bounds
CC_plain = clang-22 -O2 -flto $(HOST_FLAGS)
CC_reference = clang-22 -O0 $(HOST_FLAGS)
CC_asan = $(CC_plain) -fsanitize=address
CC_wasm = clang-22 -O2 -flto --target=wasm32-wasi -mcpu=mvp -mbulk-memory \
  -Qunused-arguments -Wno-deprecated

CMAKE_sandboxed = --toolchain "$(CURDIR)/$(STAGE)/share/cheri-jni/toolchain.cmake" \
  -DCMAKE_BUILD_TYPE=RelWithDebInfo
CMAKE_reference = -DCMAKE_C_COMPILER=clang-22 -DCMAKE_POSITION_INDEPENDENT_CODE=ON

ANNOUNCE = echo "Building $@"
LINK = $(ANNOUNCE) && $(CC_$*)

# For this project's own C.
STRICT := -Wall -Wextra -Werror

# A prerequisite that stands for the variant's compiler.
COMPILER = build/$$*/compiler.stamp

build/%/compiler.stamp: tools/variants.mk tools/sources.lock | setup-build
	mkdir -p $(@D) && touch $@

build/sandboxed/compiler.stamp build/subobject/compiler.stamp: toolchain
	mkdir -p $(@D)
	[ -e $@ ] && [ -z "$$(find $(STAGE)/bin $(STAGE)/lib tools -type f -newer $@ \
	  \( -path '$(STAGE)/*' -o -name '*.mk' -o -name sources.lock \))" ] || touch $@

# $(call source,NAME): the quoted folder of a third-party source, downloaded when first used.
source = "$(or $(shell tools/fetch.py $1),$(error Cannot get $1))"

# The C files and archives among a rule's prerequisites.
INPUTS = $(filter %.c %.a,$^)
