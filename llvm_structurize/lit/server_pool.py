"""Runs our commands for lit's shell in command servers, instead of in a new Python each.

lit's shell does all the parsing, redirecting and reporting. Only its call of `subprocess.Popen` is
replaced. A server is a real process that receives the real descriptors, so pipes run concurrently,
a timeout can kill it, and a crash does not reach lit's worker.
"""

from __future__ import annotations

import marshal
import os
import socket
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from io import BytesIO, TextIOWrapper
from selectors import EVENT_READ, DefaultSelector
from typing import IO, Any, NamedTuple

from .commands import COMMAND_MODULES, build_module_command, get_module_name
from .server_protocol import Request

_MAX_IDLE_SERVERS = 8
_TEST_VARIABLES = ("LIT_CURRENT_TESTCASE",)
"""The environment variables that lit sets for each test. No command reads them at start-up."""

Redirection = IO[Any] | int
"""A value of `Popen`'s `stdin`, `stdout` or `stderr`: a file, `PIPE` or `STDOUT`."""


class ServerKey(NamedTuple):
    """What a server has fixed at start-up, and so must be equal for all of its commands."""

    module_name: str
    environment: dict[str, str]
    umask: int


class Server:
    """The client's end of one command server."""

    def __init__(self, key: ServerKey, directory: str, descriptors: Sequence[int]) -> None:
        """Start the server in `directory`. Start-up messages go to the standard `descriptors`."""
        self.key = key
        self._connection, server_end = socket.socketpair()
        arguments = [key.module_name, str(server_end.fileno())]
        with server_end:
            self.process = subprocess.Popen(
                [*build_module_command("llvm_structurize.lit.server"), *arguments],
                stdin=descriptors[0],
                stdout=descriptors[1],
                stderr=descriptors[2],
                pass_fds=[server_end.fileno()],
                cwd=directory,
                env=key.environment,
            )

    def send(self, request: Request, descriptors: Sequence[int]) -> None:
        """Start `request`, with `descriptors` as its stdin, stdout and stderr."""
        with suppress(ConnectionError):  # `wait` returns the status of a server that has exited.
            socket.send_fds(self._connection, [b"\0"], descriptors)
            self._connection.sendall(marshal.dumps(tuple(request)))

    def wait(self) -> int:
        """Return the exit status of the current request, as `Popen.wait` does."""
        with suppress(ConnectionError):
            if response := self._connection.recv(1):
                return response[0]
        return self.process.wait()

    def close(self) -> None:
        self._connection.close()
        self.process.kill()
        self.process.wait()


class ServerPool:
    """The idle servers of one thread. A server exits when its client does."""

    def __init__(self) -> None:
        self._idle_servers: list[Server] = []
        """The least recently used server is first."""

    @contextmanager
    def intercept_commands(self, suite_environment: Mapping[str, str]) -> Iterator[None]:
        """Make lit's shell run our commands in this pool, on a system that can pass descriptors.

        A command that changes a `PYTHON` variable of `suite_environment` is not intercepted.
        """
        from lit import TestRunner

        with ExitStack() as stack:
            if hasattr(socket, "send_fds"):
                stack.callback(setattr, TestRunner, "subprocess", TestRunner.subprocess)
                TestRunner.subprocess = _SubprocessModule(
                    partial(self._start_command, _get_python_variables(suite_environment))
                )
            yield

    def _start_command(
        self, python_variables: dict[str, str], command: list[str], **options: Any
    ) -> subprocess.Popen[Any] | ServedProcess:
        """Start `command`, for which `options` are `Popen`'s keyword arguments."""
        module_name = get_module_name(command)
        if (
            module_name not in COMMAND_MODULES
            or _get_python_variables(options["env"]) != python_variables
        ):
            return subprocess.Popen(command, **options)
        environment = dict(options["env"])
        test_variables = {
            name: environment.pop(name) for name in _TEST_VARIABLES if name in environment
        }
        return ServedProcess(
            self,
            ServerKey(module_name, environment, _get_umask()),
            Request(command[3:], options["cwd"], test_variables),
            [options["stdin"], options["stdout"], options["stderr"]],
        )

    def acquire(self, key: ServerKey) -> Server | None:
        """Remove and return a running server with `key`, if there is one."""
        for server in [idle for idle in reversed(self._idle_servers) if idle.key == key]:
            self._idle_servers.remove(server)
            if server.process.poll() is None:
                return server
            server.close()
        return None

    def release(self, server: Server) -> None:
        self._idle_servers.append(server)
        if len(self._idle_servers) > _MAX_IDLE_SERVERS:
            self._idle_servers.pop(0).close()

    def close(self) -> None:
        """End all idle servers. The pool stays usable."""
        while self._idle_servers:
            self._idle_servers.pop().close()


class _SubprocessModule:
    """The module `subprocess`, with another `Popen`."""

    def __init__(self, popen: object) -> None:
        self.Popen = popen

    def __getattr__(self, name: str) -> Any:
        return getattr(subprocess, name)


class ServedProcess:
    """A command in a server, with the members of a text-mode `Popen` that lit's shell uses."""

    def __init__(
        self, pool: ServerPool, key: ServerKey, request: Request, redirections: list[Redirection]
    ) -> None:
        self._pool = pool
        pipes: list[IO[str] | None] = [None] * len(redirections)
        descriptors: list[int] = []
        with ExitStack() as server_ends:
            for index, redirection in enumerate(redirections):
                if redirection == subprocess.PIPE:
                    read_end, write_end = os.pipe()
                    is_input = index == 0
                    descriptors.append(read_end if is_input else write_end)
                    server_ends.callback(os.close, descriptors[-1])
                    client_end, mode = (write_end, "w") if is_input else (read_end, "r")
                    pipes[index] = open(client_end, mode, errors="replace")  # noqa: SIM115
                elif isinstance(redirection, int):
                    assert redirection == subprocess.STDOUT
                    descriptors.append(descriptors[1])
                else:
                    descriptors.append(redirection.fileno())
            os.stat(request.directory)  # `Popen` raises this error too, if the test has removed it.
            self._server = pool.acquire(key) or Server(key, request.directory, descriptors)
            self._server.send(request, descriptors)
        self.stdin, self.stdout, self.stderr = pipes
        self.pid = self._server.process.pid

    def communicate(self) -> tuple[str | None, ...]:
        """Return all text of `stdout` and of `stderr`, or None for one that is not a pipe."""
        outputs = {pipe: bytearray() for pipe in (self.stdout, self.stderr) if pipe}
        with DefaultSelector() as selector:
            for pipe in outputs:
                selector.register(pipe, EVENT_READ, pipe)
            while selector.get_map():
                for key, _ in selector.select():
                    outputs[key.data] += (data := os.read(key.fd, 1 << 16))
                    if not data:
                        selector.unregister(key.data)
                        key.data.close()
        return tuple(
            TextIOWrapper(BytesIO(outputs[pipe]), errors="replace").read() if pipe else None
            for pipe in (self.stdout, self.stderr)
        )

    def wait(self) -> int:
        """Return the exit status, and release the server. Call this once."""
        status = self._server.wait()
        self._pool.release(self._server)
        return status


def _get_python_variables(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environment.items() if name.startswith("PYTHON")}


def _get_umask() -> int:
    umask = os.umask(0o077)
    os.umask(umask)
    return umask
