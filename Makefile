# Every target does the set-up it needs. `make help` lists them.

JOBS ?= $(shell nproc | awk '{ print ($$1 < 8 ? $$1 : 8) }')
MAKEFLAGS += --jobs=$(JOBS) --no-builtin-rules --no-print-directory
.DEFAULT_GOAL := build

BIN := .venv/bin
IN_VENV := PATH="$(CURDIR)/$(BIN):$$PATH"
FUZZ_SECONDS ?= 600
ROUTES ?= wheel notf-wheel sdist git no-tensorflow
TENSORFLOW ?= tensorflow==2.21.*
CC_FILES := $(shell find cc build_support -name '*.cc' -o -name '*.h')

ifneq ($(filter-out help clean tools,$(or $(MAKECMDGOALS),build)),)
  include build/config.mk
endif
include build_support/libraries.mk build_support/checks.mk

build/config.mk: configure.sh pyproject.toml setup.py build_support/backend.py \
    build_support/toolchain.py build_support/write_config.py $(if $(wildcard $(BIN)/python),,missing-venv)
	./configure.sh

.PHONY: missing-venv build demo bench test test-core test-python test-s3 test-tls sanitize fuzz cross lint format \
  wheel wheels check-install test-tensorflow bazel-build bazel-test clean help tools sanitize-programs fuzz-programs

build: libraries ## Build the libraries in place

demo: build ## Run the demo; FILES='data/*.tfrecord' runs it on your files
	@set -f; $(BIN)/python examples/demo.py $(FILES)

bench: build ## Compare with stock TensorFlow; CORES=1,2,4 gives curves; ARGS=--help has more
	build_support/on_loopback.sh $(BIN)/python -m benchmarks $(if $(CORES),--cores "$(CORES)") $(ARGS)

test: build test-core ## Run the C++ and the Python tests
	@$(MAKE) test-python

test-core: run-core-tests-core ## Run the C++ tests

# Each worker imports TensorFlow, and so do its child processes, which cached bytecode speeds up.
test-python: build ## Run the Python tests on up to 4 cores; ARGS goes to pytest, and -n0 uses one
	env -u PYTHONDONTWRITEBYTECODE build_support/on_loopback.sh $(BIN)/python -m pytest \
	  --numprocesses=$(JOBS) --maxprocesses=4 --dist=worksteal $(ARGS)

SEAWEEDFS := build/seaweedfs/bin/weed
$(SEAWEEDFS):
	micromamba create --quiet --yes --prefix $(CURDIR)/build/seaweedfs --channel conda-forge seaweedfs

test-s3: build $(SEAWEEDFS) ## Test against SeaweedFS, a real S3 server; needs micromamba
	WEED=$(CURDIR)/$(SEAWEEDFS) build_support/on_loopback.sh $(BIN)/python -m pytest tests/storage/buckets/test_real_s3.py

test-tls: build ## Run the tests of buckets through TLS, with a certificate of their own
	STORE_TLS=1 build_support/on_loopback.sh $(BIN)/python -m pytest tests/storage/buckets $(ARGS)

tools: need-libgtest-dev need-libclang-rt-dev $(SEAWEEDFS) ## Install the other checks' tools ahead of time
	build_support/bazel/run.sh

sanitize-programs: build/asan/core_test build/tsan/core_test
fuzz-programs: $(FUZZERS:%=build/fuzz/%_fuzzer)

sanitize: run-core-tests-asan run-core-tests-tsan ## C++ tests under ASan+UBSan, and TSan

fuzz: $(FUZZERS:%=fuzz-%) ## Run each fuzzer for FUZZ_SECONDS; fuzz-NAME runs cc/fuzz/NAME_fuzzer.cc

fuzz-%: build/fuzz/%_fuzzer FORCE
	@mkdir -p build/fuzz/corpus/$*
	setarch -R $< -max_total_time=$(FUZZ_SECONDS) -timeout=25 -verbosity=0 -print_final_stats=1 \
	  -artifact_prefix=build/fuzz/$*- $(ARGS) build/fuzz/corpus/$*

cross: run-core-tests-arm64 ## C++ tests for aarch64, under QEMU

bazel-build: need-libgtest-dev
	build_support/bazel/run.sh build //... $(ARGS)

bazel-test: need-libgtest-dev ## Build and test with Bazel; ARGS=--config=asan goes to bazel
	build_support/bazel/run.sh test //... $(ARGS)

test-tensorflow: ## Build and test against TENSORFLOW='tensorflow-cpu==2.22.*' in a new environment
	$(IN_VENV) build_support/test_tensorflow.sh '$(TENSORFLOW)' $(ARGS)

# Each wheel is built from the sdist, which shows that the sdist is complete.
BUILD_WHEEL := $(BIN)/python -m build --no-isolation
REPAIR := $(IN_VENV) auditwheel repair --exclude 'libtensorflow_framework.so.*' -w dist

wheel: ## Write an sdist and a manylinux wheel with TensorFlow's kernels to dist/
	rm -rf build/dist dist
	$(BUILD_WHEEL) --outdir build/dist
	$(REPAIR) build/dist/*.whl
	cp build/dist/*.tar.gz dist
	$(IN_VENV) build_support/check_wheel.sh dist/*.whl

wheels: wheel ## The same, and a wheel without TensorFlow
	DATAOPS_TENSORFLOW=0 DIST_EXTRA_CONFIG=build_support/no_tensorflow.cfg \
	  $(BUILD_WHEEL) --wheel --outdir build/dist build/dist/*.tar.gz
	$(REPAIR) build/dist/*+notf-*.whl
	$(IN_VENV) build_support/check_wheel.sh dist/*+notf-*.whl

CHECK_INSTALL := $(IN_VENV) build_support/check_install.sh
TRY_wheel := $(CHECK_INSTALL) $$(ls dist/*.whl | grep -v +notf-)
TRY_notf-wheel := DATAOPS_TENSORFLOW=0 $(CHECK_INSTALL) dist/*+notf-*.whl
TRY_sdist := $(CHECK_INSTALL) dist/*.tar.gz
TRY_git := $(CHECK_INSTALL) "git+file://$(CURDIR)"
TRY_no-tensorflow := DATAOPS_TENSORFLOW=0 $(TRY_git)

check-install: $(if $(filter %wheel sdist,$(ROUTES)),wheels) ## Install and try each of ROUTES='wheel notf-wheel sdist git no-tensorflow'
	$(foreach route,$(ROUTES),$(or $(TRY_$(route)),$(error Unknown route $(route))) &&) true

lint: ## Check formatting, style, types and the direction of imports and includes
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/python -m build_support.check_layers
	@$(BIN)/clang-format --dry-run --Werror $(CC_FILES)

format: ## Format the Python and C++ code
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	@$(BIN)/clang-format -i $(CC_FILES)

clean: ## Remove everything built; keep .venv
	rm -rf build dist bazel-* *.egg-info */*.so tensorflow_dataops/_built_with.json

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "%-16s %s\n", $$1, $$2 }' Makefile
