# How the three libraries are compiled and linked, for the Makefile and for setup.py alike.
# The flags come from $(BUILD)/config.mk, which must be read first.

BUILD ?= build
# The folder that holds the two Python packages.
PACKAGES ?= .

ifeq ($(DATAOPS_ISAL),0)
  ISAL_CFLAGS :=
  ISAL_LDFLAGS :=
endif

CCACHE := $(shell command -v ccache)

CORE_LIBRARY := $(PACKAGES)/dataops_records/libdataops_core.so
KERNELS_LIBRARY := $(PACKAGES)/tensorflow_dataops/_kernels.so
BINDINGS_LIBRARY := $(PACKAGES)/dataops_records/_native$(EXT_SUFFIX)
BUILT_WITH := $(PACKAGES)/tensorflow_dataops/_built_with.json

.PHONY: libraries FORCE
libraries: $(BUILT_WITH) $(BINDINGS_LIBRARY)

# $(BUILD)/vars/NAME changes when the variable NAME does, so that new flags, another TensorFlow or a
# deleted source rebuild what they affect.
$(BUILD)/vars/%: FORCE | $(BUILD)/vars
	@$(file >$@.new,$($*))cmp -s $@.new $@ && rm $@.new || mv $@.new $@
$(BUILD)/vars:
	@mkdir -p $@

# A variant V compiles with COMPILE_V into $(BUILD)/V/.
objects = $(patsubst %.cc,$(BUILD)/$1/%.o,$2)
define compile_variant
$(BUILD)/$1/%.o: %.cc $(BUILD)/vars/COMPILE_$1
	@echo "compile [$1] $$<"
	@mkdir -p $$(@D)
	@$$(CCACHE) $$(COMPILE_$1) -I. -MMD -MP -c $$< -o $$@
endef

COMPILE_core := $(CXX) $(CORE_CFLAGS) $(ISAL_CFLAGS) $(CXXFLAGS)
COMPILE_kernels := $(CXX) $(KERNELS_CFLAGS) $(CXXFLAGS)
COMPILE_bindings := $(CXX) $(BINDINGS_CFLAGS) $(CXXFLAGS)
$(eval $(call compile_variant,core))

CORE_SOURCES := $(wildcard cc/core/*/*.cc)
CORE_OBJECTS := $(call objects,core,$(CORE_SOURCES))

# Compiles SOURCES_V a folder at a time, since each file would read the same headers and instantiate
# the same templates again. Only the core that ships is compiled file by file.
folder_objects = $(patsubst %/,$(BUILD)/$1/%.o,$(sort $(dir $(SOURCES_$1))))
# The first warning takes sources for headers, and the second fires in TensorFlow's inlined code.
# clang has neither.
FOLDER_CFLAGS := -Wno-subobject-linkage -Wno-maybe-uninitialized -Wno-unknown-warning-option
define compile_folders
$(call folder_objects,$1): $(BUILD)/$1/%.o: $(BUILD)/vars/COMPILE_$1 $(BUILD)/vars/SOURCES_$1
	@echo "compile [$1] $$*"
	@mkdir -p $$(@D)
	@printf '#include "%s"\n' $$(sort $$(filter $$*/%,$(SOURCES_$1))) >$$(@:.o=.cc)
	@$$(CCACHE) $$(COMPILE_$1) $$(PRECOMPILED_$1) $$(FOLDER_CFLAGS) -I. -MMD -MP -c $$(@:.o=.cc) -o $$@
endef

SOURCES_kernels := $(wildcard cc/kernels/*/*.cc cc/ops/*.cc)
SOURCES_bindings := $(wildcard cc/python/*.cc)
KERNEL_OBJECTS := $(call folder_objects,kernels)
BINDING_OBJECTS := $(call folder_objects,bindings)
$(foreach name,kernels bindings,$(eval $(call compile_folders,$(name))))

# Reading TensorFlow's headers would take most of each kernel's compile time.
PRECOMPILED := $(BUILD)/kernels/tensorflow.h
PRECOMPILED_kernels := -fpch-preprocess -include $(PRECOMPILED)
$(KERNEL_OBJECTS): $(PRECOMPILED).gch | $(PRECOMPILED).gch.sum
# -MMD leaves out system headers, which TensorFlow's are.
$(PRECOMPILED).gch: $(BUILD)/vars/COMPILE_kernels $(BUILD)/vars/TENSORFLOW_BUILT
	@echo "precompile TensorFlow's headers"
	@mkdir -p $(@D)
	@echo '#include "tensorflow/core/framework/dataset.h"' >$(PRECOMPILED)
	@$(CCACHE) $(COMPILE_kernels) -x c++-header -c $(PRECOMPILED) -o $@

# No two precompiled headers are alike, so ccache is told to compare what they were made from.
$(PRECOMPILED).gch.sum: $(BUILD)/vars/COMPILE_kernels $(BUILD)/vars/TENSORFLOW_BUILT
	@mkdir -p $(@D)
	@cat $^ >$@
$(KERNEL_OBJECTS): export CCACHE_PCH_EXTSUM := 1
$(KERNEL_OBJECTS): export CCACHE_SLOPPINESS := pch_defines,time_macros,include_file_mtime,include_file_ctime

LIBS_core := $(LDFLAGS) $(ISAL_LDFLAGS) $(CODECS_LDFLAGS) $(CORE_LDFLAGS)
STDERR_COPY := $(call objects,core,build_support/stderr_copy.cc)
LINK_core := $(STDERR_COPY) $(CORE_OBJECTS) $(SHARED_CORE_LDFLAGS) $(LIBS_core)
LINK_kernels := $(KERNEL_OBJECTS) $(CORE_LIBRARY) $(SHARED_LDFLAGS) $(LDFLAGS) $(KERNELS_LDFLAGS)
LINK_bindings := $(BINDING_OBJECTS) $(CORE_LIBRARY) $(SHARED_LDFLAGS) $(LDFLAGS)

define link
@echo "link $@"
@mkdir -p $(@D)
@$(CXX) $(LINK_$1) -o $@
endef

$(CORE_LIBRARY): $(STDERR_COPY) $(CORE_OBJECTS) $(BUILD)/vars/LINK_core
	$(call link,core)

$(KERNELS_LIBRARY): $(KERNEL_OBJECTS) $(CORE_LIBRARY) $(BUILD)/vars/LINK_kernels
	$(call link,kernels)

$(BINDINGS_LIBRARY): $(BINDING_OBJECTS) $(CORE_LIBRARY) $(BUILD)/vars/LINK_bindings
	$(call link,bindings)

ifdef TENSORFLOW_BUILT
$(BUILT_WITH): $(KERNELS_LIBRARY)
	@cp $(BUILD)/_built_with.json $@
else
# pip reuses its build folder, where a build with TensorFlow may have left the kernels.
$(BUILT_WITH): FORCE
	@rm -f $(KERNELS_LIBRARY)
	@install -D -m 644 $(BUILD)/_built_with.json $@
endif

.PRECIOUS: $(BUILD)/vars/%
.DELETE_ON_ERROR:
-include $(wildcard $(BUILD)/*/cc/*.d $(BUILD)/*/cc/*/*.d $(BUILD)/*/cc/*/*/*.d)
