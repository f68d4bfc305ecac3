"""Ctrl-C during a long call of a kernel."""

import signal

from dataops_records._internal import native


def answer_ctrl_c() -> None:
    """Has Ctrl-C cancel such calls, if it raises KeyboardInterrupt as usual.

    `signal.signal` undoes this, and notebooks call that for each cell. So whatever starts work
    calls this again.
    """
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        native.count_interrupts()
