"""The calls to llvmlite, and the request loop of an LLVM worker.

The worker imports this file as a top-level module, so it must not import the rest of the package.
"""

from __future__ import annotations

import faulthandler
import marshal
import os
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache, lru_cache, partial
from typing import Any

import llvmlite.binding as binding

_STACK_SIZE_LOCK = threading.Lock()


class ThreadStartError(Exception):
    """The system cannot create another thread, or allocate its stack."""


def run_with_stack_size(stack_size: int, callback: Callable[[], Any]) -> Any:
    """Return `callback()`, called on a stack of `stack_size` bytes, or on this stack if that is
    0."""
    if not stack_size:
        return callback()
    outcome: list[Any] = []

    def run() -> None:
        try:
            outcome.append(callback())
        except BaseException as error:
            outcome.append(error)

    thread = threading.Thread(target=run, daemon=True)
    with _STACK_SIZE_LOCK:
        previous_size = threading.stack_size(stack_size)
        try:
            thread.start()
        except RuntimeError:
            raise ThreadStartError(
                f"cannot start a thread with a stack of {stack_size >> 20} MiB"
            ) from None
        finally:
            threading.stack_size(previous_size)
    thread.join()
    if isinstance(outcome[0], BaseException):
        raise outcome[0]
    return outcome[0]


@lru_cache(maxsize=1)
def _set_debug_info_upgrade(is_enabled: bool) -> None:
    """Set LLVM's option only if it changes, since that takes as long as parsing a small module."""
    binding.set_option("", f"-disable-auto-upgrade-debug-info={int(not is_enabled)}")


def parse_ir(source: str | bytes, context: Any, *, upgrade: bool, verify: bool = True) -> Any:
    """Return the `ModuleRef` of the text or bitcode `source`. Raise `RuntimeError` if it is
    invalid.

    With `upgrade`, LLVM drops invalid debug info, and aborts on any other error in a module that
    has debug info. The option is process-wide, so it is set under the lock that every llvmlite call
    takes.
    """
    parse_source = binding.parse_assembly if isinstance(source, str) else binding.parse_bitcode
    try:
        with binding.ffi.lib._lock:
            _set_debug_info_upgrade(upgrade)
            try:
                module = parse_source(source, context)
            finally:
                if __package__:  # This is the calling process, which may use LLVM too.
                    _set_debug_info_upgrade(True)
        try:
            if verify:
                module.verify()
        except BaseException:
            module.close()
            raise
    except UnicodeDecodeError as error:
        # LLVM prints a name's raw bytes, which llvmlite may fail to decode.
        raise RuntimeError(error.object.decode(errors="replace")) from None
    return module


def convert_module(
    cleanup: ExitStack, source: str | bytes, upgrade: bool, output_kind: str, name: str
) -> str | bytes | None:
    """Verify `source`, and return the `output_kind`: its "text", its "bitcode" or "nothing"."""
    module = _parse_in_new_context(cleanup, source, upgrade)
    if output_kind == "text":
        module.name = name
        return str(module)
    return module.as_bitcode() if output_kind == "bitcode" else None


def print_unverified(cleanup: ExitStack, bitcode: bytes, name: str) -> str:
    """Return the text of `bitcode`, which is well formed but need not pass the verifier."""
    context = cleanup.enter_context(binding.create_context())
    module = cleanup.enter_context(parse_ir(bitcode, context, upgrade=False, verify=False))
    module.name = name
    return str(module)


def generate_code(
    cleanup: ExitStack,
    source: str,
    upgrade: bool,
    output_kind: str,
    machine: tuple[str, str, str, int],
    passes: tuple[str, ...],
    resettable_options: list[str],
    options: tuple[str, ...],
) -> str | bytes:
    """Run the IR `passes` and then a code generator on `source`, which has no triple or data
    layout.

    `output_kind` selects the "assembly", the "object", the "text" of the module at the pass that a
    `-stop-` option names, or the "optimized" text without running the code generator.
    `resettable_options` apply to this request only, and `options` to this process.
    """
    _set_options(machine[0], options)
    for option in resettable_options:
        binding.set_option("LLVM", option)
        cleanup.callback(binding.set_option, "LLVM", f"{option.partition('=')[0]}=")
    target = cleanup.enter_context(_create_target_machine(*machine))
    # The parser needs the data layout, which determines the default alignments.
    target_lines = f'target triple = "{target.triple}" target datalayout = "{target.target_data}" '
    module = _parse_in_new_context(cleanup, target_lines + source, upgrade)
    if passes:
        _run_passes(module, target, passes)
    if output_kind == "object":
        return bytes(target.emit_object(module))
    if output_kind == "optimized":
        return str(module)
    target.set_asm_verbosity(True)
    output = bytes(target._emit_to_memory(module))  # A name need not be UTF-8.
    return output if output_kind == "assembly" else _extract_ir(output)


def _extract_ir(mir: bytes) -> bytes:
    """Return the first YAML document of `mir`, which is the module's text indented by two spaces.

    A code generator that stops early always prints MIR, so this saves printing the module again.
    """
    start, end = mir.index(b"\n"), mir.index(b"\n...\n")
    return mir[start : end + 1].replace(b"\n  ", b"\n")[1:]


def link_modules(
    cleanup: ExitStack,
    source: str,
    upgrade: bool,
    libraries: tuple[str | bytes, ...],
    exported_name: str | None,
) -> str:
    """Link `libraries` into `source`, and return the text.

    With an `exported_name`, all other definitions become internal, and unused ones are removed.
    """
    context = cleanup.enter_context(binding.create_context())
    module = cleanup.enter_context(parse_ir(source, context, upgrade=upgrade))
    for library in libraries:
        module.link_in(parse_ir(library, context, upgrade=True))
    if exported_name is not None:
        for symbol in [*module.functions, *module.global_variables]:
            if symbol.name == exported_name and not symbol.is_declaration:
                symbol.linkage = "external"
            elif not (symbol.is_declaration or symbol.name.startswith("llvm.")):
                symbol.linkage = "internal"
        # The pass is the same for every target.
        target = cleanup.enter_context(_create_target_machine("amdgcn", "", "", 0))
        _run_passes(module, target, ("global_dead_code_eliminate",))
    return str(module)


def optimize_module(cleanup: ExitStack, source: str, upgrade: bool, level: int) -> str:
    """Return the text of `source` after LLVM's default pipeline for `level`.

    A module whose target llvmlite lacks gets the host's cost model, and is not vectorized.
    """
    module = _parse_in_new_context(cleanup, source, upgrade)
    options = binding.create_pipeline_tuning_options(level)
    try:
        target = _create_target_machine(module.triple, "", "", level)
        module.data_layout = module.data_layout or str(target.target_data)
    except RuntimeError:
        target = _create_target_machine(binding.get_default_triple(), "", "", level)
        _disable_vectorization(options)
    builder = binding.create_pass_builder(cleanup.enter_context(target), options)
    builder.getModulePassManager().run(module, builder)
    return str(module)


def get_version(cleanup: ExitStack, source: str) -> str:
    """Return LLVM's version. Every handler takes `cleanup` and `source`; this one ignores them."""
    return ".".join(map(str, binding.llvm_version_info))


def _parse_in_new_context(cleanup: ExitStack, source: str | bytes, upgrade: bool) -> Any:
    context = cleanup.enter_context(binding.create_context())
    return cleanup.enter_context(parse_ir(source, context, upgrade=upgrade))


@cache
def _set_options(triple: str, options: tuple[str, ...]) -> None:
    """Set LLVM's `options`. They cannot be unset, so a worker with any serves one `triple` and
    option set."""
    # An option can name a pass only after a pipeline that contains it has been built.
    with _create_target_machine(triple, "", "", 2) as target, binding.parse_assembly("") as empty:
        empty.triple, empty.data_layout = target.triple, str(target.target_data)
        target.emit_assembly(empty)
    for option in options:
        binding.set_option("LLVM", option)
    _set_debug_info_upgrade.cache_clear()  # That option may be among them.


def _create_target_machine(triple: str, cpu: str, features: str, level: int) -> Any:
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    target = binding.Target.from_triple(triple)
    return target.create_target_machine(cpu, features, level, codemodel="default")


def _disable_vectorization(options: Any) -> None:
    options.loop_vectorization = options.slp_vectorization = options.loop_interleaving = False


def _run_passes(module: Any, target: Any, passes: tuple[str, ...]) -> None:
    """Run `passes` on `module`. The last may be a pipeline such as "default<O2>",
    which runs without the vectorizers."""
    level = int(passes[-1][-2]) if passes[-1].startswith("default<") else None
    options = binding.create_pipeline_tuning_options(level or 0)
    _disable_vectorization(options)
    builder = binding.create_pass_builder(target, options)
    manager = binding.create_new_module_pass_manager()
    for name in passes if level is None else passes[:-1]:
        getattr(manager, f"add_{name}_pass")()
    manager.run(module, builder)
    if level is not None:
        builder = binding.create_pass_builder(target, options)
        builder.getModulePassManager().run(module, builder)


def _set_limits(timeout: float, memory_limit: int) -> None:
    """Make this process exit after `timeout` seconds, and limit it to `memory_limit` bytes. 0
    disables a limit."""
    if timeout:
        try:
            faulthandler.dump_traceback_later(timeout, exit=True)
        except RuntimeError:
            raise ThreadStartError("cannot start the timeout thread") from None
    if sys.platform == "linux":
        import resource

        soft, hard = _get_initial_data_limits()
        resource.setrlimit(resource.RLIMIT_DATA, (min(memory_limit or soft, soft), hard))


@cache
def _get_initial_data_limits() -> list[int]:
    """Return the soft and the hard RLIMIT_DATA with which this process started."""
    import resource

    return [n if n >= 0 else sys.maxsize for n in resource.getrlimit(resource.RLIMIT_DATA)]


_REQUEST_HANDLERS: dict[str, Callable[..., Any]] = {
    "convert": convert_module,
    "generate": generate_code,
    "optimize": optimize_module,
    "link": link_modules,
    "print unverified": print_unverified,
    "version": get_version,
}


def _handle_request(handler_name: str, arguments: tuple[Any, ...], exit_after: bool) -> None:
    # Respond before the cleanup, so that the parent does not wait while a large module is freed.
    with ExitStack() as cleanup:
        try:
            response = "success", _REQUEST_HANDLERS[handler_name](cleanup, *arguments)
        except RuntimeError as error:
            response = "rejected", str(error)
        _send_response(response)
        if exit_after:
            os._exit(0)  # Exiting frees the memory faster than LLVM does.


def _send_response(response: tuple[str, Any] | None) -> None:
    """Write the delimiter, followed by `response` unless it is None."""
    faulthandler.cancel_dump_traceback_later()
    sys.stdout.buffer.write(sys.argv[1].encode() + b"\n")
    if response:
        marshal.dump(response, sys.stdout.buffer)
    sys.stdout.buffer.flush()


def _serve_request(
    handler_name: str,
    arguments: tuple[Any, ...],
    stack_size: int,
    timeout: float,
    memory_limit: int,
    exit_after: bool,
) -> None:
    try:
        _set_limits(timeout, memory_limit)
        run_with_stack_size(
            stack_size, partial(_handle_request, handler_name, arguments, exit_after)
        )
    except ThreadStartError as error:
        _send_response(("no resources", str(error)))
    _set_limits(0, 0)  # The next request may be larger than this one's limit.


def _run_in_fork(callback: Callable[[], None]) -> None:
    """Call `callback` in a forked child. If the child fails, exit with the same status or
    signal."""
    try:
        child_pid = os.fork()
    except OSError:
        _send_response(("no resources", "cannot fork the LLVM worker"))
        return
    if not child_pid:
        callback()
        os._exit(0)
    status = os.waitstatus_to_exitcode(os.waitpid(child_pid, 0)[1])
    if status < 0:
        os.kill(os.getpid(), -status)
    if status:
        os._exit(status)


def serve() -> None:
    """Serve requests until the parent exits. `worker` describes the protocol."""
    with suppress(EOFError, BrokenPipeError):
        while True:
            handler_name, arguments, stack_size, timeout, memory_limit, needs_fresh_process = (
                marshal.load(sys.stdin.buffer)
            )
            _send_response(None)
            is_forked = needs_fresh_process and hasattr(os, "fork")
            callback = partial(
                _serve_request,
                handler_name,
                arguments,
                stack_size,
                timeout,
                memory_limit,
                is_forked,
            )
            if is_forked:
                if handler_name == "generate":
                    *_, machine, _, _, options = arguments
                    _set_options(machine[0], options)  # Once, instead of in each fork.
                _run_in_fork(callback)
            else:
                callback()
    os._exit(0)
