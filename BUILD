load("@configured//:config.bzl", "BINDINGS", "CODECS", "CORE", "ISAL", "KERNELS", "PYTHON", "SHARED", "SHARED_CORE")
load("//:build_support/bazel/folders.bzl", "FOLDER_COPTS", "by_folder", "folders_of")

cc_library(
    name = "core",
    srcs = by_folder(
        "core_sources",
        glob(["cc/core/*/*.cc"]),
    ),
    hdrs = glob(["cc/core/*/*.h"]),
    copts = CORE.cflags + ISAL.cflags + FOLDER_COPTS,
    linkopts = ISAL.ldflags + CODECS.ldflags + CORE.ldflags,
    linkstatic = True,
    visibility = ["//visibility:public"],
    deps = [":core_sources"],
    alwayslink = True,
)

cc_library(
    name = "core_headers",
    hdrs = glob(["cc/core/*/*.h"]),
)

# Nothing refers to an op's registration, so without alwayslink it is dropped.
cc_library(
    name = "kernels",
    srcs = by_folder(
        "kernel_sources",
        glob([
            "cc/kernels/*/*",
            "cc/ops/*",
        ]),
    ),
    copts = KERNELS.cflags + FOLDER_COPTS,
    linkstatic = True,
    deps = [
        ":core_headers",
        ":kernel_sources",
        "@configured//:tensorflow",
    ],
    alwayslink = True,
)

ARCHIVES = [flag.removeprefix("-l:") for flag in CODECS.ldflags if flag.endswith(".a")]

# For C++ programs.
cc_library(
    name = "ops",
    # TensorFlow's library exports its own zlib, zstd and Snappy. Whole archives keep the linker from
    # taking those for the core, and hiding them keeps TensorFlow from calling the core's.
    linkopts = ["-Wl,--push-state,--whole-archive"] + CODECS.ldflags + ["-Wl,--pop-state"] +
               ["-Wl,--exclude-libs=" + archive for archive in ARCHIVES],
    visibility = ["//visibility:public"],
    deps = [
        ":core",
        ":kernels",
    ],
)

cc_binary(
    name = "dataops_records/libdataops_core.so",
    srcs = ["build_support/stderr_copy.cc"],
    additional_linker_inputs = ["build_support/core.lds"],
    linkopts = SHARED_CORE.ldflags,
    linkshared = True,
    deps = [":core"],
)

cc_binary(
    name = "tensorflow_dataops/_kernels.so",
    srcs = [":dataops_records/libdataops_core.so"],
    additional_linker_inputs = ["build_support/exports.lds"],
    linkopts = SHARED.ldflags + KERNELS.ldflags,
    linkshared = True,
    deps = [":kernels"],
)

cc_binary(
    name = "dataops_records/_native.so",
    srcs = by_folder(
        "binding_sources",
        glob(["cc/python/*"]),
    ) + [":dataops_records/libdataops_core.so"],
    additional_linker_inputs = ["build_support/exports.lds"],
    copts = BINDINGS.cflags + FOLDER_COPTS,
    linkopts = SHARED.ldflags,
    linkshared = True,
    deps = [
        ":binding_sources",
        ":core_headers",
        "@configured//:pybind11",
    ],
)

genrule(
    name = "built_with",
    srcs = ["@configured//:_built_with.json"],
    outs = ["tensorflow_dataops/_built_with.json"],
    cmd = "cp $< $@",
)

[
    cc_test(
        name = folder.rpartition("/")[2] + "_test",
        srcs = by_folder(
            folder + "_sources",
            glob([folder + "/*_test.cc"]),
        ) + glob(["cc/tests/**/*.h"]),
        copts = CORE.cflags + ISAL.cflags + FOLDER_COPTS,
        linkopts = [
            "-lgtest_main",
            "-lgtest",
        ],
        tags = ["core"],
        deps = [
            ":core",
            folder + "_sources",
        ],
    )
    for folder in folders_of(glob(["cc/tests/*/*_test.cc"]))
]

cc_test(
    name = "link_ops_test",
    size = "small",
    srcs = ["build_support/bazel/link_ops_test.cc"],
    copts = KERNELS.cflags,
    linkopts = [
        "-lgtest_main",
        "-lgtest",
    ],
    deps = [
        ":ops",
        "@configured//:tensorflow",
    ],
)

sh_test(
    name = "python_test",
    timeout = "eternal",
    srcs = ["build_support/bazel/python_test.sh"],
    data = [
        "build_support/on_loopback.sh",
        "pyproject.toml",
        ":built_with",
        ":dataops_records/_native.so",
        ":dataops_records/libdataops_core.so",
        ":tensorflow_dataops/_kernels.so",
    ] + glob(
        [
            "*.md",
            "benchmarks/**",
            "dataops_records/**",
            "docs/**",
            "examples/**",
            "tensorflow_dataops/**",
            "tests/**",
        ],
        # What make and Python leave among the sources.
        exclude = [
            "**/*.pyc",
            "**/*.so",
            "**/_built_with.json",
        ],
    ),
    env = {"PYTHON": PYTHON},
    # Some tests start several processes and wait for them with a time limit.
    tags = ["exclusive"],
)
