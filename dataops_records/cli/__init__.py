"""The `dataops` command. This file sets up the process; `app` defines the commands."""

import io
import os
import signal
import sys
from typing import NoReturn


class _Stopped(BaseException):
    """A signal arrived. Unwinding removes unfinished output."""


def _stop(number: int, _frame: object) -> NoReturn:
    raise _Stopped(number)


def main() -> NoReturn:
    # A closed pipe ends the command silently, as it ends `cat`.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    if sys.stderr is None:  # After `2>&-`.
        sys.stderr = io.StringIO()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
            if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
                signal.signal(number, _stop)
        # Imported here, so that Ctrl-C during the import is silent too.
        from dataops_records.cli.app import run

        status = run(sys.argv[1:])
    except _Stopped as stopped:
        # Dying of the signal ends a shell's loop too, and waits for no reading thread.
        signal.signal(stopped.args[0], signal.SIG_DFL)
        signal.raise_signal(stopped.args[0])
        status = 128 + stopped.args[0]  # Process 1 of a container survives its own signals.
    # Output that a full disk refused has been reported, and must not be tried again at exit.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    sys.exit(status)
