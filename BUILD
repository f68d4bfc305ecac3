load("@configured//:config.bzl", "BINDINGS", "CORE", "ISAL", "KERNELS", "PYTHON", "SHARED")

cc_library(
    name = "core",
    srcs = glob(["cc/core/*.cc"]),
    hdrs = glob(["cc/core/*.h"]),
    copts = CORE.cflags + ISAL.cflags,
    linkopts = ISAL.ldflags + CORE.ldflags,
    linkstatic = True,
    visibility = ["//visibility:public"],
)

# For C++ programs. Nothing refers to an op's registration, so without alwayslink it is dropped.
cc_library(
    name = "ops",
    srcs = glob([
        "cc/kernels/*",
        "cc/ops/*",
    ]),
    copts = KERNELS.cflags,
    linkstatic = True,
    visibility = ["//visibility:public"],
    deps = [
        ":core",
        "@configured//:tensorflow",
    ],
    alwayslink = True,
)

cc_binary(
    name = "tensorflow_dataops/_kernels.so",
    additional_linker_inputs = ["build_support/exports.lds"],
    linkopts = SHARED.ldflags + KERNELS.ldflags,
    linkshared = True,
    deps = [":ops"],
)

cc_binary(
    name = "dataops_records/_native.so",
    srcs = glob(["cc/python/*"]),
    additional_linker_inputs = ["build_support/exports.lds"],
    copts = BINDINGS.cflags,
    linkopts = SHARED.ldflags,
    linkshared = True,
    deps = [
        ":core",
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
        name = source.removeprefix("cc/tests/").removesuffix(".cc"),
        srcs = [source] + glob(["cc/tests/*.h"]),
        copts = CORE.cflags + ISAL.cflags,
        linkopts = [
            "-lgtest_main",
            "-lgtest",
        ],
        tags = ["core"],
        deps = [":core"],
    )
    for source in glob(["cc/tests/*_test.cc"])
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
