"""Process setup for a command. It runs before the passes are imported, and so imports little."""

from __future__ import annotations

import atexit
import gc
import os
import sys
from collections.abc import Sequence

from ..binding.worker import prestart_workers
from ..pipeline.gc_control import disable_collector

_INFORMATION_OPTIONS = ("h", "help", "version", "print-passes")
"""The options that only print and exit. The parsers that define them are not imported yet."""


def prepare_process(argv: Sequence[str] | None, worker_count: int) -> None:
    """Set up this process, and start `worker_count` LLVM workers unless `argv` needs none.

    Loading LLVM takes as long as importing the passes, so the two overlap.
    """
    _reopen_closed_streams()
    disable_collector()
    atexit.register(gc.freeze)  # Avoid the collection at exit.
    arguments = sys.argv[1:] if argv is None else argv
    if not any(argument.lstrip("-") in _INFORMATION_OPTIONS for argument in arguments):
        prestart_workers(worker_count)


def _reopen_closed_streams() -> None:
    """Open the null device on each closed standard descriptor, so that no other file gets it.

    A read from a closed stdin and a write to a closed stdout still fail. Messages are discarded.
    """
    for descriptor, mode in enumerate((os.O_WRONLY, os.O_RDONLY, os.O_WRONLY)):
        try:
            os.fstat(descriptor)
        except OSError:
            # `open` returns the lowest free descriptor.
            os.set_inheritable(os.open(os.devnull, mode), True)
    if sys.stderr is None:
        sys.stderr = open(2, "w", errors="backslashreplace", closefd=False)  # noqa: SIM115
