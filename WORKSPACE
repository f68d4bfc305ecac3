workspace(name = "tensorflow_dataops")

load("//:build_support/bazel/configured.bzl", "configured")

configured(name = "configured")
