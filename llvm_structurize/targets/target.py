"""The interface between `codegen` and a GPU target."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

from ..binding.codegen import Machine
from ..ir import Function, Module

FileType = Literal["obj", "asm"]
Emitter = Callable[[str, FileType], bytes]
"""A function that runs the codegen stage after structurization on structured IR."""


class Target:
    """The passes that ours replace in a code generator, and the rewrites that it needs around them.

    A subclass sets the attributes. By default a target rewrites nothing and has no fallback to
    LLVM's structurizer, so a function that our form cannot express is an error.
    """

    name: str
    stop_before: str
    """The first of LLVM's passes that ours replace."""
    start_after: str
    """The last of LLVM's passes that ours replace."""
    passes: str
    """The default pipeline."""
    verifier: str
    """The pass that verifies the target's form."""
    min_llvmlite_version: tuple[int, int]
    """The oldest release whose code generator is known to work."""
    required_passes = ""
    """Passes that avoid a miscompilation, and so run last on every path to `second_half`."""
    form_options: tuple[str, ...] = ()
    """The options of our structurizer that change the form, and so also go to `verifier`."""

    def legalize(self, text: str, source: Module) -> str:
        """Return `text`, LLVM's output from `first_half`, without what `second_half` mishandles.

        Errors are located in `source`, the caller's module.
        """
        return text

    def get_final_passes(self, machine: Machine) -> str:
        """Return the passes that follow any pipeline, to improve the code for `machine`."""
        return ""

    def lower_terminators(self, text: str) -> str:
        """Return the module `text` with unsupported terminators replaced, for our passes."""
        return text

    def restore_terminators(self, text: str) -> str:
        """Invert `lower_terminators` in the structured module `text`."""
        return text

    def prepare_verification(self, function: Function) -> None:
        """Rewrite the control flow that `restore_terminators` added, which `verifier` rejects."""

    def find_fallback_functions(self, machine: Machine, module: Module) -> set[str]:
        """Return the functions of `module` that `machine` cannot compile in our form."""
        return set()

    def can_fall_back(self, function: Function) -> bool:
        """Return whether LLVM's passes may structurize `function`, which ours have rejected."""
        return False

    def run_fallback(self, text: str, names: set[str], run_llvm: Callable[[str], str]) -> str:
        """Return the module `text` with the functions `names` structurized by `run_llvm`.

        Only a target that overrides one of the two methods above receives this call.
        """
        raise NotImplementedError

    def emit_object(self, text: str, machine: Machine, emit: Emitter) -> bytes:
        """Return the object file for the structured module `text`."""
        return emit(text, "obj")

    def apply_fixups(self, output: bytes, filetype: FileType) -> bytes:
        """Return the code generator's `output` with its known errors corrected."""
        return output
