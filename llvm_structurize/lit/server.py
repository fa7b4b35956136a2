"""A command server: a process that runs one of our commands many times, one after another.

    python -m llvm_structurize.lit.server MODULE SOCKET_DESCRIPTOR

A request is one byte with the command's three standard descriptors attached, then a marshaled
`Request`. The response is the exit status, as one byte. If the server exits instead, its own exit
status is the command's. It does so whenever a command may have left state behind, and it replaces
itself with the real command before a plugin is loaded.
"""

from __future__ import annotations

import gc
import io
import marshal
import os
import socket
import sys
import threading
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module

from ..cli.launch import prepare_process
from ..pipeline.process_reuse import restart_handlers
from .commands import COMMAND_MODULES, FEED_MODULE, build_module_command
from .server_protocol import STANDARD_DESCRIPTORS, Request


def serve(module_name: str, connection: socket.socket) -> int:
    """Run the command `module_name` for each request on `connection`. Return this process's exit
    status."""
    connection.set_inheritable(False)
    prepare_process([], worker_count=0 if module_name == FEED_MODULE else 1)
    run_command = import_module(COMMAND_MODULES[module_name]).run_command
    gc.freeze()
    null_descriptor = os.open(os.devnull, os.O_RDWR)
    request_reader = connection.makefile("rb")
    while descriptors := socket.recv_fds(connection, 1, len(STANDARD_DESCRIPTORS))[1]:
        request = Request(*marshal.load(request_reader))
        _replace_standard_descriptors(descriptors)
        for descriptor in descriptors:
            os.close(descriptor)
        os.chdir(request.directory)
        os.environ.update(request.test_variables)
        command = [*build_module_command(module_name), *request.arguments]
        restart_handlers[:] = [partial(os.execv, command[0], command)]
        status = _run_and_flush(run_command, request.arguments)
        if threading.active_count() > 1:
            return status
        # The reader of a pipe sees its end only now.
        _replace_standard_descriptors([null_descriptor] * len(STANDARD_DESCRIPTORS))
        connection.send(bytes([status]))
        gc.collect(1)
    return 0


def _replace_standard_descriptors(descriptors: Sequence[int]) -> None:
    for descriptor, standard_descriptor in zip(descriptors, STANDARD_DESCRIPTORS, strict=True):
        os.dup2(descriptor, standard_descriptor)


def _run_and_flush(run_command: Callable[[list[str]], int], arguments: list[str]) -> int:
    """Return `run_command(arguments)`, with the output streams flushed and configured as before."""
    streams = [
        stream for stream in (sys.stderr, sys.stdout) if isinstance(stream, io.TextIOWrapper)
    ]
    settings = [(stream, stream.encoding, stream.errors) for stream in streams]
    status = run_command(arguments)
    try:
        for stream, encoding, errors in settings:
            stream.reconfigure(encoding=encoding, errors=errors)  # This flushes it.
    except OSError:
        sys.exit(status)  # Python flushes again at exit, and reports the failure as usual.
    return status


if __name__ == "__main__":
    sys.exit(serve(sys.argv[1], socket.socket(fileno=int(sys.argv[2]))))
