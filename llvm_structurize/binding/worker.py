"""The worker processes in which LLVM runs. Each serves one request at a time, and is reused.

A request is marshaled to the worker's stdin. Its stdout and stderr are one pipe:

    DELIMITER   whatever LLVM prints   DELIMITER   the marshaled response

So no pipe fills up unread, and if the worker crashes, its output has been captured. The delimiter
is random, since LLVM prints names from the input.
"""

from __future__ import annotations

import atexit
import marshal
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterable
from contextlib import closing, suppress
from typing import Any, NamedTuple
from weakref import WeakSet

from .interpreter import (
    PYTHON_VARIABLE,
    WorkerStartError,
    build_isolated_command,
    build_worker_environment,
    find_import_directory,
)
from .lifetime import ParentLink

_MAX_IDLE_WORKERS = 6

_idle_workers: dict[int, list[Worker]] = {}
"""The idle workers by process ID, least recently used first. A forked child must not use its
parent's."""

_locks: dict[int, threading.Lock] = {}

_busy_workers: dict[int, Worker] = {}
"""The workers that are serving a request, by the ID of the waiting thread."""
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_busy_workers.clear)

_canceled_threads: WeakSet[threading.Thread] = WeakSet()


class Request(NamedTuple):
    handler_name: str
    """The name of a request handler in `worker_main`."""
    arguments: tuple[Any, ...]
    stack_size: int = 0
    """The stack size in bytes, or 0 to use the main thread's stack."""
    timeout: float = 0
    memory_limit: int = 0
    needs_fresh_process: bool = False
    """Whether it leaves state in LLVM. If so, a fork serves it, or else the worker is not
    reused."""


class Response(NamedTuple):
    is_success: bool
    value: Any
    """The result, or else LLVM's diagnostic about the input."""
    captured_output: str


class WorkerCrashError(Exception):
    """The worker exited with `status` while serving a request."""

    def __init__(self, status: int, captured_output: str) -> None:
        super().__init__(status, captured_output)
        self.status = status
        self.captured_output = captured_output


class ResourceError(Exception):
    """The worker lacks the memory, threads or processes to start a request."""


class Worker:
    """One LLVM worker process."""

    def __init__(self, configuration: tuple[str, ...] | None) -> None:
        self.configuration = configuration
        """The key of the process-wide LLVM state that its requests set, or None if it is unused."""
        self.delimiter = os.urandom(16).hex()
        self._has_request = False
        try:
            self._link = ParentLink()
            self.process = _start_process(self.delimiter, self._link)
        except BlockingIOError:
            raise WorkerStartError("out of processes") from None
        except OSError as error:
            if error.errno is None:  # A signal handler raised it.
                raise
            raise WorkerStartError(str(error)) from None
        if self.process.stdin:
            _enlarge_pipe(self.process.stdin.fileno())

    @classmethod
    def acquire(cls, configuration: tuple[str, ...] = ()) -> Worker:
        """Return an idle worker with `configuration`, or else an unused one."""
        with _get_lock():
            for requested in (configuration, None):
                for worker in [
                    idle
                    for idle in reversed(_get_idle_workers())
                    if idle.configuration == requested
                ]:
                    _get_idle_workers().remove(worker)
                    if worker.process.poll() is None:
                        worker.configuration = configuration
                        return worker
                    worker.close()
        return cls(configuration)

    def send(self, request: Request) -> None:
        """Send `request` without waiting. The next call of `execute` must pass the same request."""
        request_pipe = self.process.stdin
        assert request_pipe
        self._has_request = True
        try:
            marshal.dump(tuple(request), request_pipe)
            request_pipe.flush()
        except BrokenPipeError:
            pass  # The worker has exited, and its captured output gives the reason.
        except BaseException:
            self.close()
            raise

    def execute(self, request: Request) -> Response:
        """Return the response to `request`, and release this worker.

        Raises `WorkerCrashError`, `WorkerStartError` or `ResourceError`.
        """
        response_pipe = self.process.stdout
        assert response_pipe
        try:
            _busy_workers[threading.get_ident()] = self
            if _canceled_threads and threading.current_thread() in _canceled_threads:
                self.kill()
            if not self._has_request:
                self.send(request)
            self._has_request = False
            self._read_to_delimiter(has_started=False)
            captured_output = self._read_to_delimiter(has_started=True)
            try:
                status, value = marshal.load(response_pipe)
            except EOFError:
                raise WorkerCrashError(self.process.wait(), captured_output) from None
            if status == "no resources":
                raise ResourceError(value)
        except BaseException:
            self.close()
            raise
        finally:
            _busy_workers.pop(threading.get_ident(), None)
        # Corrupt bitcode may have corrupted the worker's memory.
        is_reusable = status == "success" or isinstance(request.arguments[0], str)
        if is_reusable and (hasattr(os, "fork") or not request.needs_fresh_process):
            self.release()
        else:
            self.close()
        return Response(status == "success", value, captured_output)

    def _read_to_delimiter(self, has_started: bool) -> str:
        """Return the output up to the next delimiter. `has_started` states that the worker has
        acknowledged the request, so that end of file is a crash and not a failed start."""
        assert self.process.stdout
        delimiter = self.delimiter.encode() + b"\n"
        captured_output = bytearray()
        while line := self.process.stdout.readline():
            captured_output += line
            if line.endswith(delimiter):
                return captured_output[: -len(delimiter)].decode(errors="replace")
        output = captured_output.decode(errors="replace").strip()
        if has_started:
            raise WorkerCrashError(self.process.wait(), output)
        if any(
            message in output for message in ("MemoryError", "failed to map", "Cannot allocate")
        ):
            raise WorkerStartError("out of memory")
        reason = output.rpartition("\n")[2]
        raise WorkerStartError(
            f"'{_get_python_executable()}' did not load llvmlite" + (reason and f": {reason}")
        )

    def release(self) -> None:
        """Return this worker to the idle pool."""
        with _get_lock():
            _get_idle_workers().append(self)
            if len(_get_idle_workers()) > _MAX_IDLE_WORKERS:
                _get_idle_workers().pop(0).close()

    def close(self) -> None:
        with suppress(BrokenPipeError), closing(self._link), self.process:
            self.kill()

    def kill(self) -> None:
        """Kill the process. Any thread may call this; one in `execute` gets `WorkerCrashError`."""
        if hasattr(os, "killpg") and self.process.poll() is None:
            with suppress(ProcessLookupError, PermissionError):  # It has just exited.
                os.killpg(self.process.pid, signal.SIGKILL)  # The group includes any fork.
        self.process.kill()


def _start_process(delimiter: str, link: ParentLink) -> subprocess.Popen[bytes]:
    try:
        process = subprocess.Popen(
            _build_command(delimiter),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=link.child_descriptors,
            env=build_worker_environment(),
            start_new_session=True,  # Only the calling process handles Ctrl-C.
        )
        link.attach(process.pid)
    except BaseException:
        link.close()
        raise
    return process


def cancel_requests(threads: Iterable[threading.Thread]) -> None:
    """Make the current and all later requests of `threads` fail, by killing their workers."""
    for thread in threads:
        _canceled_threads.add(thread)
        if thread.is_alive() and (worker := _busy_workers.get(thread.ident or 0)):
            worker.kill()


def _enlarge_pipe(pipe: int) -> None:
    """Try to enlarge the buffer of `pipe`. Each time it fills, both ends wait to be scheduled."""
    if sys.platform == "linux":
        import fcntl

        try:
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 1 << 20)
        except OSError as error:
            if error.errno is None:  # A signal handler raised it.
                raise


def _get_python_executable() -> str | None:
    return os.environ.get(PYTHON_VARIABLE) or sys.executable


def _build_command(delimiter: str) -> list[str]:
    if python := os.environ.get(PYTHON_VARIABLE):
        program = (
            "import sys; sys.path = list(filter(None, sys.path)); "  # Drop the working directory.
            "from llvm_structurize.binding.worker_main import serve; serve()"
        )
        return [python, "-c", program, delimiter]
    return build_isolated_command(
        "worker_main", [find_import_directory("llvmlite"), os.path.dirname(__file__)], delimiter
    )


def prestart_workers(worker_count: int = 1) -> None:
    """Start up to `worker_count` idle workers, which load LLVM while this process continues."""
    with suppress(WorkerStartError):  # The first request reports the error.
        for _ in range(worker_count - len(_get_idle_workers())):
            Worker(None).release()


def _get_idle_workers() -> list[Worker]:
    return _idle_workers.setdefault(os.getpid(), [])


def _get_lock() -> threading.Lock:
    return _locks.setdefault(os.getpid(), threading.Lock())


@atexit.register
def _close_idle_workers() -> None:
    while _get_idle_workers():
        _get_idle_workers().pop().close()
