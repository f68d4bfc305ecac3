"""The part of bazel_skylib that Bazel's built-in packages load."""

def bzl_library(name, **_kwargs):
    native.filegroup(name = name)
