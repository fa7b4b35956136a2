"""A Numba compiler whose code library runs our passes last.

    Python -> Numba IR -> LLVM IR -> link callees -> optimize -> our passes -> machine code

If they ran earlier, LLVM's optimizer would destroy the structured form.
"""

from __future__ import annotations

from functools import cache
from typing import Any

from llvmlite.binding import Linkage, get_global_context
from numba.core.codegen import JITCodeLibrary, RuntimeLinker

from ..api import convert_output
from ..binding import llvm
from ..pipeline.driver import Driver
from ..pipeline.parser import parse_pipeline
from .fingerprint import compute_fingerprint
from .hooks import NUMBA


def run_passes(module: Any, passes: str) -> tuple[Any, str]:
    """Run the pipeline `passes` on the llvmlite `module`. Return the new module and its text.

    Unlike `structurize`, this does not verify the input, which LLVM has just generated.
    """
    rename_linked_callees(module, compute_fingerprint(passes))
    input_text = str(module)
    output_text = Driver(parse_pipeline(passes), verify=False).run(input_text, is_verified=True)
    if output_text == input_text:
        return module, output_text
    # Callers link this module into theirs, which requires a common LLVM context.
    result = convert_output(
        lambda text: llvm.load_module_ref(text, get_global_context()), output_text
    )
    result.name = module.name
    return result, output_text


def rename_linked_callees(module: Any, tag: str) -> None:
    """Append `tag` to the name of each callee that was linked into `module`.

    The JIT binds each name to one definition per process, whatever its linkage, so `module` and
    default builds would otherwise call each other's copies. Two kinds of function keep their names:
    the runtime's, which Numba's optimizer recognizes, and those that a recursive call looks up.
    """
    mergeable = [
        f for f in module.functions if f.linkage in (Linkage.linkonce_odr, Linkage.weak_odr)
    ]
    copies = [function for function in mergeable if not function.name.startswith("NRT_")]
    variables = {value.name for value in module.global_variables} if copies else ()
    for function in copies:
        if RuntimeLinker.PREFIX + function.name not in variables:
            function.name = f"{function.name}.{tag}"


class StructuredLibrary(JITCodeLibrary):  # type: ignore[misc]
    _final_module: Any

    def __init__(self, codegen: Any, name: str, passes: str) -> None:
        super().__init__(codegen, name)
        self.passes = passes
        self.structured_text: str | None = None
        # Numba enables this only for the libraries that it creates, and `cache=True` needs it.
        self.enable_object_caching()

    def _optimize_final_module(self) -> None:
        super()._optimize_final_module()
        self._final_module, self.structured_text = run_passes(self._final_module, self.passes)

    def get_llvm_str(self) -> str:
        """Return the IR after our passes. Code generation edits the module and breaks its form."""
        return self.structured_text or str(super().get_llvm_str())


@cache
def get_compiler_class(passes: str, base: type) -> type:
    """Return the subclass of `base` that runs `passes`.

    Each pipeline needs a class, since Numba instantiates compilers from the class alone.
    """

    class StructuredCompiler(base):  # type: ignore[misc]
        def _compile_core(self) -> Any:
            state = self.state
            # The id is part of each symbol, and counts from 1 in every process. Two builds loaded
            # from the cache could share a symbol, and a caller of both would link only one.
            state.func_id.unique_id |= int(compute_fingerprint(passes), 16) << 32
            name = state.func_id.func_qualname
            state.library = StructuredLibrary(state.targetctx.codegen(), name, passes)
            return super()._compile_core()

    return StructuredCompiler


def check_passes_ran(library: Any) -> None:
    """Raise `ImportError` if our passes did not run on `library`.

    A later Numba may keep a hook's name and no longer call it.
    """
    if not getattr(library, "structured_text", None):
        raise NUMBA.create_mismatch_error("it compiled a function without running our passes")
