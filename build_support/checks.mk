# How the core's tests and fuzzers are built and run. It continues libraries.mk.

CORE_TESTS := $(wildcard cc/tests/*/*_test.cc)
FUZZERS := $(patsubst cc/fuzz/%_fuzzer.cc,%,$(wildcard cc/fuzz/*_fuzzer.cc))

# A variant V links its programs with LIBS_V, and runs them under RUN_V.
# -g1 is enough for the lines of a stack trace.
CHECKED := $(CORE_CFLAGS) $(ISAL_CFLAGS) -O1 -g1 -UNDEBUG -fno-omit-frame-pointer
ASAN := -fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS
ARM64_ROOT := build/arm64-root

# The tests of the core that ships.
COMPILE_tests := $(COMPILE_core) -O1
# The fuzzers link this variant's core too. Its pragmas are GCC's.
COMPILE_asan := clang++ $(CHECKED) $(ASAN) -fsanitize=fuzzer-no-link -Wno-unknown-pragmas $(CXXFLAGS)
COMPILE_tsan := $(CXX) $(CHECKED) -fsanitize=thread $(CXXFLAGS)
COMPILE_arm64 := aarch64-linux-gnu-g++ $(CORE_CFLAGS) $(CXXFLAGS) \
  -isystem $(ARM64_ROOT)/usr/include -isystem $(ARM64_ROOT)/usr/include/aarch64-linux-gnu
# The tests' warnings are left to the compiler of `make test`, and the fuzzers need not trace them.
build/asan/cc/tests/%.o: FOLDER_CFLAGS += -w -fno-sanitize=fuzzer-no-link

SOURCES_tests := $(CORE_TESTS)
$(foreach name,asan tsan arm64,$(eval SOURCES_$(name) := $(CORE_TESTS) $(CORE_SOURCES)))

LIBS_asan := $(LIBS_core)
LIBS_tsan := $(LIBS_core)
LIBS_arm64 := -static -L$(ARM64_ROOT)/usr/lib/aarch64-linux-gnu $(CODECS_LDFLAGS) $(CORE_LDFLAGS)

# Some kernels randomise addresses more widely than these compilers' sanitizers can map.
RUN_asan := setarch -R
RUN_tsan := setarch -R
RUN_arm64 := qemu-aarch64

$(foreach name,tests asan tsan arm64,$(eval $(call compile_folders,$(name))))
$(foreach name,tests asan tsan,$(call folder_objects,$(name))): | need-libgtest-dev

build/core/core_test: $(call folder_objects,tests) $(CORE_OBJECTS)
$(foreach name,asan tsan arm64,$(eval build/$(name)/core_test: $(call folder_objects,$(name))))

build/%/core_test:
	@echo "link $@"
	@$(COMPILE_$*) $^ -lgtest_main -lgtest $(LIBS_$*) -o $@

run-core-tests-%: build/%/core_test FORCE
	$(RUN_$*) $< --gtest_brief=1

$(eval $(call compile_variant,asan))
build/fuzz/%_fuzzer: build/asan/cc/fuzz/%_fuzzer.o $(filter build/asan/cc/core/%,$(call folder_objects,asan))
	@mkdir -p $(@D)
	@$(COMPILE_asan) -fsanitize=fuzzer $^ $(LIBS_core) -o $@

build/vars/COMPILE_asan: | need-libclang-rt-dev
build/vars/COMPILE_arm64: | $(ARM64_ROOT)/unpacked
need-libclang-rt-dev: need-clang

$(ARM64_ROOT)/unpacked: build_support/codec_packages.txt
	@build_support/require.sh g++-aarch64-linux-gnu qemu-user
	build_support/unpack_arm64.sh $(@D) $(file <$<) libgtest-dev
	@touch $@

need-%: FORCE
	@build_support/require.sh $*

.PRECIOUS: build/asan/cc/fuzz/%.o build/fuzz/%_fuzzer
