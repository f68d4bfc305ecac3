from optimize_checks import (  # noqa: F401
    batched_forms_hold,
    files,
    sequence_files,
    without_autograph,
)
