# How the core's tests and fuzzers are built and run. It continues libraries.mk.

CORE_TESTS := $(wildcard cc/tests/*/*_test.cc)
FUZZERS := $(patsubst cc/fuzz/%_fuzzer.cc,%,$(wildcard cc/fuzz/*_fuzzer.cc))

# A variant V links its programs with LIBS_V, and runs them under RUN_V.
CHECKED := $(CORE_CFLAGS) $(ISAL_CFLAGS) -O1 -g -UNDEBUG -fno-omit-frame-pointer
ASAN := -fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS
ARM64_ROOT := build/arm64-root

COMPILE_asan := $(CXX) $(CHECKED) $(ASAN) $(CXXFLAGS)
COMPILE_tsan := $(CXX) $(CHECKED) -fsanitize=thread $(CXXFLAGS)
COMPILE_fuzz := clang++ $(CHECKED) $(ASAN) -fsanitize=fuzzer-no-link $(CXXFLAGS)
COMPILE_arm64 := aarch64-linux-gnu-g++ $(CORE_CFLAGS) $(CXXFLAGS) \
  -isystem $(ARM64_ROOT)/usr/include -isystem $(ARM64_ROOT)/usr/include/aarch64-linux-gnu

LIBS_asan := $(LIBS_core)
LIBS_tsan := $(LIBS_core)
LIBS_arm64 := -static -L$(ARM64_ROOT)/usr/lib/aarch64-linux-gnu $(CODECS_LDFLAGS) $(CORE_LDFLAGS)

# Some kernels randomise addresses more widely than GCC 12's sanitizers can map.
RUN_asan := setarch -R
RUN_tsan := setarch -R
RUN_arm64 := qemu-aarch64

define test_variant
build/$1/core_test: $(call objects,$1,$(CORE_TESTS) $(CORE_SOURCES))
	@$$(COMPILE_$1) $$^ -lgtest_main -lgtest $$(LIBS_$1) -o $$@
$(call objects,$1,$(CORE_TESTS)): | need-libgtest-dev

run-core-tests-$1: build/$1/core_test FORCE
	$$(RUN_$1) $$< --gtest_brief=1
endef
$(foreach name,asan tsan fuzz arm64,$(eval $(call compile_variant,$(name))))
$(foreach name,core asan tsan arm64,$(eval $(call test_variant,$(name))))

build/fuzz/%_fuzzer: build/fuzz/cc/fuzz/%_fuzzer.o $(call objects,fuzz,$(CORE_SOURCES))
	@$(COMPILE_fuzz) -fsanitize=fuzzer $^ $(LIBS_core) -o $@

build/vars/COMPILE_fuzz: | need-libclang-rt-dev
build/vars/COMPILE_arm64: | $(ARM64_ROOT)/unpacked
need-libclang-rt-dev: need-clang

$(ARM64_ROOT)/unpacked: build_support/codec_packages.txt
	@build_support/require.sh g++-aarch64-linux-gnu qemu-user
	build_support/unpack_arm64.sh $(@D) $(file <$<) libgtest-dev
	@touch $@

need-%: FORCE
	@build_support/require.sh $*

.PRECIOUS: build/fuzz/%.o build/fuzz/%_fuzzer
