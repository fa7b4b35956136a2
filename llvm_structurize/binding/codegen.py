"""llvmlite's code generators, run in an LLVM worker with a timeout and a memory limit."""

from __future__ import annotations

import re
from functools import cache
from typing import Literal, NamedTuple

from ..ir.errors import StructurizeError
from ..ir.triple import parse_triple
from . import llvm
from .worker import Request, Response

OutputKind = Literal["assembly", "object", "text", "optimized"]
"""The kind of output to generate. `worker_main.generate_code` defines each."""

_GIB = 1 << 30
_STAGE_OPTION_PREFIXES = ("-start-", "-stop-")
"""The options that select a part of the codegen pipeline."""
_RESETTABLE_OPTION_PREFIXES = (*_STAGE_OPTION_PREFIXES, "-spirv-ext=")
"""The options that a worker resets for each request, so that they need no worker of their own."""


class BackEndCrashError(StructurizeError):
    """LLVM aborted or reported a fatal error on IR that it had verified."""


class Machine(NamedTuple):
    """The values of `llc`'s -mtriple, -mcpu, -mattr and -O, and its other options."""

    triple: str
    cpu: str = ""
    features: str = ""
    level: int = 2
    options: tuple[str, ...] = ()


def normalize_machine(machine: Machine) -> Machine:
    """Return `machine` with its triple and features as `llc` passes them to LLVM's libraries.

    A feature is lowercased, and one with no sign is enabled. Raises `StructurizeError` if the
    triple or a feature is malformed.
    """
    if not re.fullmatch(r"[-\w.]*", machine.triple, re.ASCII):
        raise StructurizeError(
            f"expected a triple such as 'amdgcn-amd-amdhsa', not '{machine.triple}'"
        )
    features = [feature.lower() for feature in machine.features.split(",") if feature]
    if not all(re.fullmatch(r"[-+]?\w[-\w.]*", feature, re.ASCII) for feature in features):
        raise StructurizeError(
            f"expected features such as '+xnack,-sramecc', not '{machine.features}'"
        )
    signed_features = [feature if feature[0] in "+-" else f"+{feature}" for feature in features]
    return machine._replace(
        triple=parse_triple(machine.triple).name, features=",".join(signed_features)
    )


class Limits(NamedTuple):
    """The limits of each run of LLVM. 0 disables a limit, and None scales it with the input
    size."""

    timeout: float | None = None
    """In seconds."""
    memory_limit: int | None = None
    """In bytes. Only Linux enforces it."""


class Output(NamedTuple):
    data: bytes
    captured_output: str
    """LLVM's warnings, and any dumps that its options requested."""


def generate_code(
    text: str,
    machine: Machine,
    output_kind: OutputKind,
    limits: Limits,
    passes: tuple[str, ...] = (),
) -> Output:
    """Run the IR `passes` and then the code generator of `machine` on `text`.

    `text` must have no triple or data layout. A pass is named as in llvmlite's `add_NAME_pass`.
    Raises `llvm.InvalidIRError` if `text` is invalid, and `StructurizeError` if LLVM reports a
    fatal error, aborts, or exceeds `limits`.
    """
    # The defaults detect a hang. They far exceed what a real kernel needs on a slow machine.
    timeout = 60 + len(text) // 2000 if limits.timeout is None else limits.timeout
    memory_limit = (
        4 * _GIB + 1000 * len(text) if limits.memory_limit is None else limits.memory_limit
    )
    try:
        response = _request_codegen(text, machine, output_kind, passes, timeout, memory_limit)
    except llvm.LLVMCrashError as crash:
        raise BackEndCrashError(_format_crash(crash)) from None
    data = response.value
    return Output(data.encode() if isinstance(data, str) else data, response.captured_output)


@cache
def check_options(options: tuple[str, ...]) -> None:
    """Raise `StructurizeError` if `options` has an unknown option or an invalid value, which
    llvmlite would silently ignore."""
    if not options:
        return
    captured_output = ""
    try:
        # LLVM reports each invalid value, and then lists its options and exits.
        machine = Machine("amdgcn", options=(*options, "-help-list-hidden"))
        _request_codegen("", machine, "optimized", (), 0, 0)
    except llvm.LLVMCrashError as crash:
        captured_output = crash.captured_output
    if diagnostic := re.search(r"(?m)^LLVM: (for the .*)", captured_output):
        raise StructurizeError(diagnostic[1])
    known_names = set(re.findall(r"(?m)^ +--?([^\s=\[]+)", captured_output))
    for option in options:
        name = option.lstrip("-").partition("=")[0]
        if not option.startswith("-") or name not in known_names or name.startswith("help"):
            raise StructurizeError(f"unknown option '{option}'")
        if f"-{name}".startswith(_STAGE_OPTION_PREFIXES):
            raise StructurizeError(
                f"'-{name}' cannot be used: it is reserved for the codegen stages"
            )


def _request_codegen(
    text: str,
    machine: Machine,
    output_kind: OutputKind,
    passes: tuple[str, ...],
    timeout: float,
    memory_limit: int,
) -> Response:
    resettable = [each for each in machine.options if each.startswith(_RESETTABLE_OPTION_PREFIXES)]
    options = tuple(each for each in machine.options if each not in resettable)
    arguments = (text, False, output_kind, tuple(machine[:4]), passes, resettable, options)
    # The SPIR-V back end keeps a static table of blocks by address, and never clears it. A second
    # module from one process may get duplicate ids, with no error.
    emits_spirv = parse_triple(machine.triple).is_spirv and output_kind in ("assembly", "object")
    # An option such as -opt-bisect-limit counts across all the modules of a process.
    needs_fresh_process = emits_spirv or bool(options)
    request = Request("generate", arguments, 0, timeout, memory_limit, needs_fresh_process)
    return llvm.execute_text_request(request, (machine.triple, *options) if options else ())


def _format_crash(crash: llvm.LLVMCrashError) -> str:
    # The machine verifier prints the whole function before its diagnostics.
    start = max(crash.captured_output.find("*** Bad machine code"), 0)
    lines = dict.fromkeys(crash.captured_output[start:].splitlines()[-200:])
    diagnostic = re.sub(r"(?m)^(LLVM ERROR|error|LLVM): ", "", "\n".join(lines))
    return (
        f"LLVM failed: {diagnostic}" if diagnostic else f"LLVM crashed, with status {crash.status}"
    )
