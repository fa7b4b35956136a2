"""Compiles LLVM IR to a SPIR-V module for Vulkan."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ...api import Source, convert_to_text
from ...binding.codegen import BackEndCrashError, Limits, Machine
from ...ir import Module, StructurizeError
from ...ir.triple import parse_triple
from ...pipeline.driver import open_module, start_input_verification, wait_for_verification
from ..codegen import CodegenPipeline, emit_warning, select_triple
from ..target import FileType, Target
from .convergence import has_tokens, remove_markers, replace_tokens_with_markers
from .diagnostics import create_diagnostic
from .fixups import apply_fixups
from .legalize import legalize_module
from .lowering.errors import LoweringError
from .lowering.module import lower_module
from .lowering.objects import MemoryObject

DEFAULT_TRIPLE = "spirv-unknown-vulkan1.3-compute"
_MAX_REPORTED_FUNCTIONS = 4
_RECONVERGENCE_EXTENSION = "SPV_KHR_maximal_reconvergence"
"""LLVM may always use it, and does so only for a function whose attribute requests it."""


class SpirvTarget(Target):
    """The SPIR-V target for Vulkan."""

    name = "SPIR-V"
    stop_before = "loop-simplify"
    start_after = "spirv-structurizer"
    passes = "spirv-structurizer"
    verifier = "verify<spirv>"
    min_llvmlite_version = (0, 50)

    def apply_fixups(self, output: bytes, filetype: FileType) -> bytes:
        return apply_fixups(output, filetype)


SPIRV = SpirvTarget()
"""The code generator without legalization, for IR that is already legal."""


def create_spirv_machine(triple: str = DEFAULT_TRIPLE, options: Sequence[str] = ()) -> Machine:
    """Return the machine for the Vulkan `triple` and LLVM's `options`, always at level 0.

    At higher levels LLVM has an earlier `loop-simplify`, where `first_half` would stop, and it runs
    passes such as tail duplication after the merges are declared.
    """
    normalized = parse_triple(triple)
    if not normalized.name:
        normalized = parse_triple(DEFAULT_TRIPLE)
    if not (normalized.is_spirv and normalized.is_vulkan):
        raise StructurizeError(
            f"the triple '{triple}' is not SPIR-V for Vulkan, such as '{DEFAULT_TRIPLE}'"
        )
    return Machine(normalized.name, level=0, options=tuple(options))


class SpirvCompiler:
    """Legalizes and compiles shaders for `machine`. It is stateless, so threads may share it."""

    def __init__(
        self,
        machine: Machine,
        limits: Limits,
        on_message: Callable[[str], object] = emit_warning,
        *,
        merge_loops: bool = False,
        validate: bool = False,
    ) -> None:
        codegen = CodegenPipeline(
            SPIRV, machine, limits, on_message, merge_loops=merge_loops, validate=validate
        )
        # This is added after the options are checked, since that costs an LLVM worker.
        codegen.machine = codegen.machine._replace(options=_allow_reconvergence(machine.options))
        self.codegen = codegen

    def compile(self, text: str, filetype: FileType = "obj", passes: str | None = None) -> bytes:
        """Return the module for `text`. Raises `StructurizeError`."""

        def compile_text(source: str) -> bytes:
            return self._compile_valid(_read_input(source), filetype, passes)

        try:
            return compile_text(text)
        except LoweringError as error:
            raise create_diagnostic(text.removeprefix("\ufeff"), error, compile_text) from None
        except BackEndCrashError as crash:
            names = ", ".join(
                [f"@{each.name}" for each in Module(text).functions][:_MAX_REPORTED_FUNCTIONS]
            )
            raise StructurizeError(
                f"LLVM's SPIR-V back end cannot compile the module of {names or 'no function'}. It "
                f"may need a later version in the triple, such as spirv1.6, or an extension.\n"
                f"{crash.message}"
            ) from None
        except RecursionError:
            raise StructurizeError("a type or a constant is nested too deeply for SPIR-V") from None

    def compile_inlined(self, text: str, filetype: FileType) -> tuple[bytes, list[MemoryObject]]:
        """Return the module for `text`, and the storage buffers that it accesses.

        `text` is from `codegen.optimize`, with all calls inlined. Raises `StructurizeError`.
        """
        try:
            lowered = lower_module(text)
            return self._generate_code(lowered.text, filetype, None), lowered.buffers
        except (LoweringError, BackEndCrashError, RecursionError) as error:
            self.compile(text, filetype)  # This finds the cause, and reports it.
            raise StructurizeError(str(error)) from None

    def _compile_valid(self, text: str, filetype: FileType, passes: str | None) -> bytes:
        """Compile `text`. If LLVM crashes on a forwarded call, raise its `LoweringError`."""
        lowered = legalize_module(self.codegen, text)
        try:
            return self._generate_code(lowered.text, filetype, passes)
        except BackEndCrashError as crash:
            callees = frozenset(lowered.forwarded_calls)

            def compile_without(omitted_callees: frozenset[str]) -> None:
                self._generate_code(
                    legalize_module(self.codegen, text, omitted_callees).text, filetype, passes
                )

            compile_without(callees)  # If this crashes too, no such call is the cause.
            for callee, failure in lowered.forwarded_calls.items():
                try:
                    compile_without(callees - {callee})
                except BackEndCrashError:
                    failure.reason += f"\n{crash.message}"
                    raise failure from None
            raise

    def _generate_code(self, text: str, filetype: FileType, passes: str | None) -> bytes:
        # The lowering leaves the declarations and variables that it has replaced.
        prepared = self.codegen.first_half(text, ("global_dead_code_eliminate",))
        structured = self.codegen.structurize(prepared, passes)
        if has_tokens(structured):
            module = Module(structured)
            remove_markers(module)
            structured = str(module)
        return self.codegen.generate_code(structured, filetype)


def _allow_reconvergence(options: tuple[str, ...]) -> tuple[str, ...]:
    """Return `options` with the extension added to `-spirv-ext`, unless that names it already."""
    extension_options = [
        option for option in options if option.lstrip("-").startswith("spirv-ext=")
    ]
    extensions = [option.partition("=")[2] for option in extension_options]
    if not any(_RECONVERGENCE_EXTENSION in each for each in extensions):
        extensions.append(f"+{_RECONVERGENCE_EXTENSION}")
    return (
        *[option for option in options if option not in extension_options],
        f"-spirv-ext={','.join(extensions)}",
    )


def _read_input(text: str) -> str:
    """Return `text` with markers for its convergence tokens, once LLVM has verified it."""
    module = original = open_module(text)
    try:
        if has_tokens(text):
            edited = open_module(text)
            replace_tokens_with_markers(edited)
            module = open_module(str(edited))
    except (AssertionError, LookupError, ValueError):
        wait_for_verification(
            original, start_input_verification(original)
        )  # Invalid text can crash our parser.
        raise
    wait_for_verification(module, start_input_verification(module))
    return module.text


def compile_spirv(
    ir: Source,
    *,
    triple: str | None = None,
    filetype: FileType = "obj",
    passes: str | None = None,
    merge_loops: bool = False,
    validate: bool = False,
    options: Sequence[str] = (),
    time_limit: float | None = None,
    memory_limit: int | None = None,
    on_message: Callable[[str], object] = emit_warning,
) -> bytes:
    """Compile a shader to a SPIR-V module, or with `filetype="asm"` to its assembly.

    `ir` is anything that `structurize` takes. `triple` replaces the module's own; with neither, it
    is a Vulkan 1.3 compute shader. `passes` replaces `spirv-structurizer`, and `verify<spirv>`
    always follows. `merge_loops` runs `merge-loops` first. `options` are LLVM's. The limits, in
    seconds and bytes, are for each run of LLVM: by default they grow with the input, and 0 is none.
    With `validate`, a function whose SPIR-V form is not proved to refine its legalized IR is an
    error. `on_message` receives warnings and any other output of LLVM.

    Raises `StructurizeError`, also where LLVM would abort, hang or exhaust memory.
    """
    text = convert_to_text(ir, allow_invalid_tokens=True)
    machine = create_spirv_machine(select_triple(text, triple).name, options)
    compiler = SpirvCompiler(
        machine,
        Limits(time_limit, memory_limit),
        on_message,
        merge_loops=merge_loops,
        validate=validate,
    )
    return compiler.compile(text, filetype, passes)
