# How the C++ code is compiled and linked. The flags come from build/config.mk.

ifeq ($(DATAOPS_ISAL),0)
  ISAL_CFLAGS :=
  ISAL_LDFLAGS :=
endif

CCACHE := $(shell command -v ccache)
export CCACHE_BASEDIR := $(CURDIR)

CORE_SOURCES := $(wildcard cc/core/*.cc)
CORE_TESTS := $(basename $(wildcard cc/tests/*_test.cc))
FUZZERS := $(patsubst cc/fuzz/%_fuzzer.cc,%,$(wildcard cc/fuzz/*_fuzzer.cc))
LIBRARIES := tensorflow_dataops/_kernels.so tensorflow_dataops/_built_with.json \
  $(if $(wildcard cc/python/*.cc),dataops_records/_native$(EXT_SUFFIX))

# A variant V compiles with COMPILE_V into build/V/, and links its programs with LIBS_V.
CHECKED := $(CORE_CFLAGS) $(ISAL_CFLAGS) -O1 -g -UNDEBUG -fno-omit-frame-pointer
ASAN := -fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS
ARM64_ROOT := build/arm64-root

COMPILE_core := $(CXX) $(CORE_CFLAGS) $(ISAL_CFLAGS) $(CXXFLAGS)
COMPILE_kernels := $(CXX) $(KERNELS_CFLAGS) $(CXXFLAGS)
COMPILE_bindings := $(CXX) $(BINDINGS_CFLAGS) $(CXXFLAGS)
COMPILE_asan := $(CXX) $(CHECKED) $(ASAN) $(CXXFLAGS)
COMPILE_tsan := $(CXX) $(CHECKED) -fsanitize=thread $(CXXFLAGS)
COMPILE_fuzz := clang++ $(CHECKED) $(ASAN) -fsanitize=fuzzer-no-link $(CXXFLAGS)
COMPILE_arm64 := aarch64-linux-gnu-g++ $(CORE_CFLAGS) -isystem $(ARM64_ROOT)/usr/include $(CXXFLAGS)

LIBS_core := $(LDFLAGS) $(ISAL_LDFLAGS) $(CORE_LDFLAGS)
LIBS_asan := $(LIBS_core)
LIBS_tsan := $(LIBS_core)
LIBS_arm64 := -static -L$(ARM64_ROOT)/usr/lib/aarch64-linux-gnu $(CORE_LDFLAGS)

# Some kernels randomise addresses more widely than GCC 12's sanitizers can map.
RUN_asan := setarch -R
RUN_tsan := setarch -R
RUN_arm64 := qemu-aarch64

objects = $(patsubst %.cc,build/$1/%.o,$2)
run_core_tests = $(CORE_TESTS:%=build/$1/%.run)

# build/vars/NAME changes when the variable NAME does, so that new flags, another TensorFlow or a
# deleted source rebuild what they affect.
build/vars/%: FORCE | build/vars
	@$(file >$@.new,$($*))cmp -s $@.new $@ && rm $@.new || mv $@.new $@
build/vars:
	@mkdir -p $@

define variant
build/$1/%.o: %.cc build/vars/COMPILE_$1
	@echo "compile [$1] $$<"
	@mkdir -p $$(@D)
	@$$(CCACHE) $$(COMPILE_$1) -I. -MMD -MP -c $$< -o $$@

$(CORE_TESTS:%=build/$1/%): %: %.o $(call objects,$1,$(CORE_SOURCES)) | need-libgtest-dev
	@$$(COMPILE_$1) $$^ -lgtest_main -lgtest $$(LIBS_$1) -o $$@
$(CORE_TESTS:%=build/$1/%.o): | need-libgtest-dev

$(call run_core_tests,$1): %.run: % FORCE
	$$(RUN_$1) $$< --gtest_brief=1
endef
$(foreach name,core kernels bindings asan tsan fuzz arm64,$(eval $(call variant,$(name))))

CORE_OBJECTS := $(call objects,core,$(CORE_SOURCES))
KERNEL_OBJECTS := $(call objects,kernels,$(wildcard cc/kernels/*.cc cc/ops/*.cc))
BINDING_OBJECTS := $(call objects,bindings,$(wildcard cc/python/*.cc))
LINK_kernels := $(KERNEL_OBJECTS) $(CORE_OBJECTS) $(SHARED_LDFLAGS) $(KERNELS_LDFLAGS) $(LIBS_core)
LINK_bindings := $(BINDING_OBJECTS) $(CORE_OBJECTS) $(SHARED_LDFLAGS) $(LIBS_core)

tensorflow_dataops/_kernels.so: $(KERNEL_OBJECTS) $(CORE_OBJECTS) build/vars/LINK_kernels
	@echo "link $@"
	@$(CXX) $(LINK_kernels) -o $@

dataops_records/_native$(EXT_SUFFIX): $(BINDING_OBJECTS) $(CORE_OBJECTS) build/vars/LINK_bindings
	@echo "link $@"
	@$(CXX) $(LINK_bindings) -o $@

tensorflow_dataops/_built_with.json: tensorflow_dataops/_kernels.so
	@cp build/_built_with.json $@

# -MMD leaves out system headers, which TensorFlow's are.
$(KERNEL_OBJECTS): build/vars/TENSORFLOW_BUILT

build/fuzz/%_fuzzer: build/fuzz/cc/fuzz/%_fuzzer.o $(call objects,fuzz,$(CORE_SOURCES))
	@$(COMPILE_fuzz) -fsanitize=fuzzer $^ $(LIBS_core) -o $@

build/vars/COMPILE_fuzz: | need-libclang-rt-dev
build/vars/COMPILE_arm64: | $(ARM64_ROOT)/unpacked
need-libclang-rt-dev: need-clang

$(ARM64_ROOT)/unpacked:
	@build_support/require.sh g++-aarch64-linux-gnu qemu-user
	build_support/unpack_arm64.sh $(@D) zlib1g-dev libgtest-dev
	@touch $@

need-%: FORCE
	@build_support/require.sh $*

.PHONY: FORCE
.PRECIOUS: build/vars/% build/fuzz/%.o build/fuzz/%_fuzzer
.DELETE_ON_ERROR:
-include $(wildcard build/*/cc/*/*.d)
