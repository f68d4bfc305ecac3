"""Compiles C++ a folder at a time, as libraries.mk does, so that headers are read once for each."""

FOLDER_COPTS = ["-Wno-subobject-linkage", "-Wno-maybe-uninitialized", "-Wno-unknown-warning-option"]

def folders_of(files):
    return {file.rpartition("/")[0]: None for file in files}.keys()

def by_folder(name, files):
    """Returns `srcs` for a rule: for each folder, one generated file that includes its sources.

    Args:
      name: The library that this defines to hold `files`. The rule must depend on it.
      files: Sources and private headers.
    """
    native.cc_library(name = name, textual_hdrs = files)
    sources = [file for file in files if file.endswith(".cc")]
    units = []
    for folder in folders_of(sources):
        own = [file for file in sources if file.startswith(folder + "/")]
        units.append("folders/{}.cc".format(folder))
        native.genrule(
            name = "include_" + folder.replace("/", "_"),
            outs = units[-1:],
            cmd = """printf '#include "%s"\\n' {} >$@""".format(" ".join(own)),
        )
    return units
