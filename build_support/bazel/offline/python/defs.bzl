"""The part of rules_python that Bazel's built-in packages load."""

py_binary = native.py_binary
py_test = native.py_test

def py_runtime_pair(name, **_kwargs):
    native.filegroup(name = name)
