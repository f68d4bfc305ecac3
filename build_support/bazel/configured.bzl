"""Turns what ./configure.sh found into a repository, so that Bazel and make share their flags."""

_BUILD = """
package(default_visibility = ["//visibility:public"])

exports_files(["_built_with.json"])

cc_library(
    name = "tensorflow",
    srcs = ["libtensorflow_framework.so.2"],
    hdrs = glob(["tensorflow/**"]),
    defines = {defines},
    includes = {tensorflow},
)

cc_library(
    name = "pybind11",
    hdrs = glob(["pybind11/**"]),
    includes = {pybind11},
)
"""

def _link_includes(ctx, name, folders):
    links = ["{}/{}".format(name, i) for i in range(len(folders))]
    for folder, link in zip(folders, links):
        ctx.symlink(folder, link)
    return links

def _configured(ctx):
    root = ctx.path(Label("//:WORKSPACE")).dirname
    config = root.get_child("build", "config.json")
    ctx.watch(config)
    if not config.exists:
        fail("Run ./configure.sh in {} first.".format(root))

    # Bazel would expand the $ of $ORIGIN.
    parts = json.decode(ctx.read(config).replace("$", "$$"))
    if ctx.getenv("DATAOPS_ISAL") == "0":
        parts["isal"] = {"cflags": [], "ldflags": []}
    flags = ["{} = {}\n".format(name.upper(), struct(**part)) for name, part in parts.items()]
    python = 'PYTHON = "{}/.venv/bin/python"\n'.format(root)
    ctx.file("config.bzl", "".join(flags) + python)

    kernels = parts["kernels"]
    framework = "libtensorflow_framework.so.2"
    ctx.symlink(ctx.path(kernels["includes"][0]).dirname.get_child(framework), framework)
    ctx.symlink(root.get_child("build", "_built_with.json"), "_built_with.json")
    ctx.file("BUILD", _BUILD.format(
        # These change the layout of TensorFlow's types, so dependents must have them too.
        defines = [flag[2:] for flag in kernels["cflags"] if flag.startswith("-D")],
        tensorflow = _link_includes(ctx, "tensorflow", kernels["includes"]),
        pybind11 = _link_includes(ctx, "pybind11", parts["bindings"]["includes"]),
    ))

configured = repository_rule(_configured, local = True)
