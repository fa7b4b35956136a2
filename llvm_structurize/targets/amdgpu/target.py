"""Connects LLVM's amdgcn code generator to Flow form."""

from __future__ import annotations

from collections.abc import Callable

from ...binding.codegen import Machine
from ...ir import Function, Module
from ..target import Emitter, Target
from . import assembler, callbr, fallback, tuning
from .legalize import legalize_module
from .tail_calls import TailCallError, locate_error

_CHAIN_INTRINSIC = "@llvm.amdgcn.cs.chain."


class AmdgpuTarget(Target):
    """The AMDGPU target. LLVM structurizes, with a warning, what Flow form cannot express."""

    name = "AMDGPU"
    stop_before = "fix-irreducible"
    start_after = "structurizecfg"
    passes = tuning.DEFAULT_PIPELINE
    verifier = "verify<flow>"
    min_llvmlite_version = (0, 45)
    required_passes = "fold-constant-phis"
    form_options = ("skip-uniform-regions",)

    def legalize(self, text: str, source: Module) -> str:
        try:
            return legalize_module(text)
        except TailCallError as error:
            raise locate_error(error, source) from None

    def get_final_passes(self, machine: Machine) -> str:
        """Return `mark-noclobber`, and `hoist-tests` for the GPUs whose wait it avoids.

        The latter enlarges the others' code.
        """
        has_wait = machine.cpu.startswith(("gfx11", "gfx12"))
        return "mark-noclobber" + (",hoist-tests" if has_wait else "")

    def lower_terminators(self, text: str) -> str:
        return callbr.lower_callbrs(text)

    def restore_terminators(self, text: str) -> str:
        return callbr.restore_callbrs(text)

    def prepare_verification(self, function: Function) -> None:
        callbr.collapse_diamonds(function)

    def find_fallback_functions(self, machine: Machine, module: Module) -> set[str]:
        """Return the functions with a chain call, if `machine.level` is 0.

        Flow form gives a chain call a successor. At level 0 no pass removes the resulting dead
        machine block, and LLVM aborts on the values that are undefined there.
        """
        if machine.level or _CHAIN_INTRINSIC not in module.text:
            return set()
        return {
            function.name
            for function in map(module.parse_function, module.definitions)
            if any(block.find_calls(_CHAIN_INTRINSIC) for block in function.blocks)
        }

    def can_fall_back(self, function: Function) -> bool:
        return fallback.is_supported(function)

    def run_fallback(self, text: str, names: set[str], run_llvm: Callable[[str], str]) -> str:
        return fallback.structurize_functions(text, names, run_llvm)

    def emit_object(self, text: str, machine: Machine, emit: Emitter) -> bytes:
        return assembler.emit_object(text, machine, emit)


AMDGPU = AmdgpuTarget()
