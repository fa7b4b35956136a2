"""Requests to LLVM, arranged so that no input can terminate the calling process.

llvmlite's LLVM is built with assertions, which some invalid text fails, and its bitcode reader does
not validate its input. User input therefore reaches LLVM only in a worker process.

Invalid input raises `InvalidIRError`. Exhausted memory, threads or processes imply nothing about
the input, and raise `StructurizeError`.
"""

from __future__ import annotations

import sys
import threading
from contextlib import suppress
from typing import Any

from ..ir.downgrade import DowngradedText, DowngradeError, downgrade_syntax
from ..ir.errors import StructurizeError
from .interpreter import WorkerStartError
from .parse_error import PARSE_ERROR_PREFIX, ParseError, find_parse_error
from .worker import Request, ResourceError, Response, Worker, WorkerCrashError

CRASH_MESSAGE = "LLVM failed an internal check"

MAX_SHORT_TEXT_SIZE = 50_000
"""The number of characters that fit in a pipe's buffer without blocking."""

_BITCODE_MAGIC = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")
_SIGKILL_STATUS = -9
_STACK_OVERFLOW_STATUSES = (-11, -10, 0xC00000FD)
"""SIGSEGV, SIGBUS on macOS, and STATUS_STACK_OVERFLOW on Windows."""
_MIB = 1 << 20
_FRESH_PROCESS_SIZE = 8 * _MIB
"""The text size above which a fresh process verifies. LLVM is slow to free such a module, and its
process retains the memory."""
_MAX_STACK_SIZE = (255 if sys.platform == "win32" else 1024) * _MIB
_OUT_OF_MEMORY_MESSAGES = (
    "LLVM ERROR: out of memory",
    "std::bad_alloc",
    "\nMemoryError",
    # glibc's messages when it cannot allocate the unwinder, or a library's thread-local data.
    "libgcc_s.so.1 must be installed",
    "cannot allocate memory",
)


class InvalidIRError(Exception):
    """The text does not parse or verify. `str()` is LLVM's diagnostic."""


class LLVMCrashError(InvalidIRError):
    """LLVM terminated its process. `str()` is `CRASH_MESSAGE`."""

    def __init__(self, crash: WorkerCrashError) -> None:
        super().__init__(CRASH_MESSAGE)
        self.status = crash.status
        self.captured_output = crash.captured_output


class VerificationJob:
    """Verification of `text` in a background thread, or synchronously if no thread can start.

    `proxy_text` is faster to verify, and is valid only if `text` is. It is tried first.
    """

    def __init__(self, text: str, proxy_text: str | None = None) -> None:
        self.error: BaseException | None = None
        self._start(text, proxy_text or text, _acquire_worker(()))

    def _start(self, text: str, proxy_text: str, worker: Worker) -> None:
        # Once the caller continues, the thread may wait 5 ms for the GIL after each system call.
        # With `worker` already acquired, its first system call sends the request.
        self._thread = threading.Thread(
            target=self._run, args=(text, proxy_text, worker), daemon=True
        )
        try:
            self._thread.start()
        except RuntimeError:
            self._run(text, proxy_text, worker)

    def _run(self, text: str, proxy_text: str, worker: Worker) -> None:
        try:
            _verify_with_proxy(text, proxy_text, worker)
        except BaseException as error:
            self.error = error

    @property
    def is_running(self) -> bool:
        return self._thread.is_alive()

    def wait(self) -> None:
        """Wait for the result. Raise `InvalidIRError` if the text is invalid."""
        if self.is_running:
            self._thread.join()
        if self.error:
            raise self.error

    def close(self) -> None:
        """Abandon the result. The thread releases its worker when it finishes."""


class ShortVerificationJob(VerificationJob):
    """Verification of at most `MAX_SHORT_TEXT_SIZE` characters, for which a thread would cost more
    than it saves. The owner must call `close`.

    The request is buffered in the worker's pipe, and so is the response until `wait` reads it.
    """

    def _start(self, text: str, proxy_text: str, worker: Worker) -> None:
        self._texts = text, proxy_text
        self._worker: Worker | None = worker
        self._is_valid = False
        worker.send(_build_verify_request(proxy_text))

    @property
    def is_running(self) -> bool:
        return self._worker is not None

    def wait(self) -> None:
        """Wait for the result. An error is not stored, since its traceback references the caller's
        frames."""
        worker, self._worker = self._worker, None
        if not self._is_valid:
            _verify_with_proxy(*self._texts, worker)
            self._is_valid = True

    def close(self) -> None:
        if self._worker:
            self._worker.close()


def _verify_with_proxy(text: str, proxy_text: str, worker: Worker | None) -> None:
    try:
        execute_text_request(_build_verify_request(proxy_text), worker=worker)
    except InvalidIRError:
        if proxy_text is text:
            raise
        verify(text)


def is_bitcode(data: bytes) -> bool:
    return data.startswith(_BITCODE_MAGIC)


def verify(text: str) -> None:
    """Raise `InvalidIRError` unless `text` parses and passes LLVM's verifier."""
    execute_text_request(_build_verify_request(text))


def _build_verify_request(text: str) -> Request:
    return Request(
        "convert", (text, False, "nothing", ""), needs_fresh_process=len(text) > _FRESH_PROCESS_SIZE
    )


def assemble(text: str) -> bytes:
    """Verify `text`, and return its bitcode."""
    return bytes(execute_text_request(Request("convert", (text, False, "bitcode", ""))).value)


def reprint(text: str) -> str:
    """Verify `text`, and return it as LLVM prints it."""
    return str(execute_text_request(Request("convert", (text, False, "text", ""))).value)


def disassemble(bitcode: bytes, name: str, allow_invalid_tokens: bool = False) -> str:
    """Return the text of `bitcode`, which is verified unless its invalid tokens are allowed."""
    try:
        return str(
            _execute_request(Request("convert", (bitcode, True, "text", name)), (), None).value
        )
    except InvalidIRError as error:
        if allow_invalid_tokens and "convergence" in str(error):
            return str(
                _execute_request(Request("print unverified", (bitcode, name)), (), None).value
            )
        diagnostic = str(error).removeprefix("LLVM bitcode parsing error\n").strip()
        raise StructurizeError(f"invalid bitcode: {diagnostic}") from None


def load_module_ref(text: str, context: Any) -> Any:
    """Parse `text` into `context` in this process, and return the verified `ModuleRef`.

    `text` must be the output of a pipeline on valid IR.
    """
    from .worker_main import ThreadStartError, parse_ir, run_with_stack_size

    # A stack overflow here would crash the calling process, so allow for one chain through all
    # top-level definitions. LLVM printed this text, so each such definition starts a line.
    definition_count = sum(text.count(f"\n{sigil}") for sigil in "!%@")
    stack_size = min((8 + definition_count // 1024) * _MIB, _MAX_STACK_SIZE)
    try:
        with suppress(RuntimeError):
            return run_with_stack_size(stack_size, lambda: parse_ir(text, context, upgrade=False))
        verify(text)
        text = _downgrade_text(text).text  # A plugin may have written LLVM 23's syntax.
        return run_with_stack_size(stack_size, lambda: parse_ir(text, context, upgrade=True))
    except ThreadStartError as error:
        raise _build_resource_error(error) from None


def execute_text_request(
    request: Request, configuration: tuple[str, ...] = (), worker: Worker | None = None
) -> Response:
    """Execute `request`, whose first two arguments are a text and `upgrade=False`.

    `worker` executes it, or else a worker with `configuration`. Text in LLVM 23's syntax is
    downgraded once the parser has rejected it, so other text costs nothing extra. The location in a
    diagnostic always refers to the text of `request`.
    """
    text, *other_arguments = request.arguments
    try:
        return _execute_with_upgrade_fallback(request, configuration, worker)
    except InvalidIRError as error:
        if not str(error).startswith((PARSE_ERROR_PREFIX, CRASH_MESSAGE)):
            raise
        downgraded = _downgrade_text(text)
        if not downgraded.replacements:
            raise
    try:
        request = request._replace(arguments=(downgraded.text, *other_arguments))
        return _execute_with_upgrade_fallback(request, configuration, None)
    except InvalidIRError as error:
        parse_error = find_parse_error(str(error), downgraded.text)
        if not parse_error:
            raise
        offset = downgraded.get_original_offset(parse_error.offset)
        raise InvalidIRError(
            ParseError(parse_error.message, offset).format_diagnostic(text)
        ) from None


def get_llvm_version() -> str:
    """Return the version of llvmlite's LLVM, such as "22.1.0"."""
    return str(_execute_request(Request("version", ("",)), (), None).value)


def _downgrade_text(text: str) -> DowngradedText:
    try:
        return downgrade_syntax(text)
    except DowngradeError as error:
        raise InvalidIRError(ParseError(str(error), error.offset).format_diagnostic(text)) from None


def _execute_with_upgrade_fallback(
    request: Request, configuration: tuple[str, ...], worker: Worker | None
) -> Response:
    try:
        return _execute_request(request, configuration, worker)
    except InvalidIRError as error:
        # LLVM accepts a module whose only errors are in its debug info, as in older dialects.
        text, _, *other_arguments = request.arguments
        if "!DI" in text and not str(error).startswith((PARSE_ERROR_PREFIX, CRASH_MESSAGE)):
            with suppress(InvalidIRError):
                return _execute_request(
                    request._replace(arguments=(text, True, *other_arguments)), configuration, None
                )
        raise


def _acquire_worker(configuration: tuple[str, ...]) -> Worker:
    try:
        return Worker.acquire(configuration)
    except WorkerStartError as error:
        raise _build_start_error(error) from None


def _build_start_error(error: WorkerStartError) -> StructurizeError:
    return StructurizeError(f"cannot start a process for LLVM: {error}")


def _build_resource_error(error: Exception) -> StructurizeError:
    return StructurizeError(f"out of memory, threads or processes: {error}")


def _execute_request(
    request: Request, configuration: tuple[str, ...], worker: Worker | None
) -> Response:
    """Execute `request`, and retry with a larger stack after each stack overflow.

    LLVM recurses on chains of types and metadata.
    """
    max_stack_size = min(16 * _MIB + 64 * len(request.arguments[0]), _MAX_STACK_SIZE)
    while True:
        try:
            response = (worker or _acquire_worker(configuration)).execute(request)
        except WorkerStartError as error:
            raise _build_start_error(error) from None
        except ResourceError as error:
            raise _build_resource_error(error) from None
        except WorkerCrashError as crash:
            if crash.status not in _STACK_OVERFLOW_STATUSES or request.stack_size >= max_stack_size:
                raise _classify_crash(crash, request) from None
            stack_size = min(max(4 * request.stack_size, 32 * _MIB), max_stack_size)
            request, worker = request._replace(stack_size=stack_size), None
            continue
        if not response.is_success:
            raise InvalidIRError(response.value)
        return response


def _classify_crash(crash: WorkerCrashError, request: Request) -> Exception:
    """Return the exception for a worker that exited while serving `request`."""
    if any(message in crash.captured_output for message in _OUT_OF_MEMORY_MESSAGES):
        limit = (
            f" (memory_limit is {request.memory_limit // _MIB} MiB)" if request.memory_limit else ""
        )
        return StructurizeError(f"LLVM ran out of memory{limit}")
    if crash.status == _SIGKILL_STATUS:
        return StructurizeError("LLVM was killed by SIGKILL, possibly for lack of memory")
    if request.timeout and "Timeout (" in crash.captured_output:
        return StructurizeError(f"LLVM did not finish within {request.timeout:g} s")
    return LLVMCrashError(crash)
