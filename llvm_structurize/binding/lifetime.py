"""Termination of a child's process group when this process exits for any reason, on Linux.

A worker that is inside LLVM reads no request, so it cannot detect that its parent has exited. It
inherits the read end of a pipe that is never written to. When the last write end closes, the kernel
signals the read end's owner, and that signal is set to SIGKILL. Unlike PR_SET_PDEATHSIG, this does
not depend on the thread that started the child, and it reaches the child's forks.
"""

from __future__ import annotations

import os
import signal
import sys


class ParentLink:
    """The pipe to one child. Pass `child_descriptors` to the child, then call `attach`.

    It has no effect on systems other than Linux.
    """

    def __init__(self) -> None:
        self._descriptors = list(os.pipe()) if sys.platform == "linux" else []
        self.child_descriptors = self._descriptors[:1]

    def attach(self, process_group: int) -> None:
        """Arrange for `process_group` to be killed when this process exits or calls `close`."""
        if sys.platform == "linux":
            import fcntl

            read_end = self._descriptors[0]
            try:
                fcntl.fcntl(read_end, fcntl.F_SETOWN, -process_group)
                fcntl.fcntl(read_end, fcntl.F_SETSIG, signal.SIGKILL)
                fcntl.fcntl(read_end, fcntl.F_SETFL, os.O_ASYNC)
            except OSError as error:  # A sandbox may deny these calls.
                if error.errno is None:  # A signal handler raised it.
                    raise
            os.close(self._descriptors.pop(0))

    def close(self) -> None:
        while self._descriptors:
            os.close(self._descriptors.pop())
