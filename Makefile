# Every target does the set-up it needs. `make help` lists them.

JOBS ?= $(shell nproc | awk '{ print ($$1 < 8 ? $$1 : 8) }')
MAKEFLAGS += --jobs=$(JOBS) --no-builtin-rules --no-print-directory
.DEFAULT_GOAL := build

BIN := .venv/bin
FUZZ_SECONDS ?= 600
CC_FILES := $(shell find cc build_support -name '*.cc' -o -name '*.h')

ifneq ($(filter-out help clean,$(or $(MAKECMDGOALS),build)),)
  include build/config.mk
endif
include build_support/cc.mk

build/config.mk: configure.sh pyproject.toml setup.py build_support/toolchain.py \
    build_support/write_config.py $(if $(wildcard $(BIN)/python),,missing-venv)
	./configure.sh

.PHONY: missing-venv build demo bench test test-core test-python sanitize fuzz cross lint format \
  wheel check-install test-tensorflow bazel-test clean help

build: $(LIBRARIES) ## Build both libraries in place

demo: build ## Run the demo; FILES='data/*.tfrecord' runs it on your files
	@set -f; $(BIN)/python examples/demo.py $(FILES)

bench: build ## Compare with stock TensorFlow; ARGS=--help lists the options
	$(BIN)/python -m benchmarks $(ARGS)

test: build test-core ## Run the C++ and the Python tests
	@$(MAKE) test-python

test-core: $(call run_core_tests,core) ## Run the C++ tests

test-python: build ## Run the Python tests; ARGS goes to pytest
	$(BIN)/python -m pytest $(ARGS)

sanitize: $(call run_core_tests,asan) $(call run_core_tests,tsan) ## C++ tests under ASan+UBSan, and TSan

fuzz: $(FUZZERS:%=fuzz-%) ## Run each fuzzer for FUZZ_SECONDS; fuzz-NAME runs cc/fuzz/NAME_fuzzer.cc

fuzz-%: build/fuzz/%_fuzzer FORCE
	@mkdir -p build/fuzz/corpus/$*
	setarch -R $< -max_total_time=$(FUZZ_SECONDS) -timeout=25 -verbosity=0 -print_final_stats=1 \
	  -artifact_prefix=build/fuzz/$*- $(ARGS) build/fuzz/corpus/$*

cross: $(call objects,arm64,$(CORE_SOURCES)) $(call run_core_tests,arm64) ## C++ tests for aarch64, under QEMU

lint: ## Check formatting, style and types
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	@$(BIN)/clang-format --dry-run --Werror $(CC_FILES)

format: ## Format the Python and C++ code
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	@$(BIN)/clang-format -i $(CC_FILES)

clean: ## Remove everything built; keep .venv
	rm -rf build dist bazel-* *.egg-info */*.so tensorflow_dataops/_built_with.json

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "%-16s %s\n", $$1, $$2 }' Makefile
