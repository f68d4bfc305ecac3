from optimize_checks import batched_forms_hold, files, sequence_files  # noqa: F401
