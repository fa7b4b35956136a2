"""Legalizes a shader from any front end and optimization level for LLVM's SPIR-V back end.

LLVM inlines all calls and promotes locals, and then `lowering` rebuilds each function.
"""

from __future__ import annotations

from ...ir import Module, StructurizeError
from ...ir.symbols import (
    add_function_attribute,
    find_global_variables,
    get_string_attributes,
    remove_inlining_barriers,
    set_linkage,
)
from ...ir.text_edits import apply_edits
from ..codegen import CodegenPipeline
from .lowering.context import is_hlsl_entry_point
from .lowering.module import LoweredModule, lower_module

_INLINE_AND_PROMOTE = (
    "always_inliner",
    "global_dead_code_eliminate",
    "sroa",
    "aggressive_dce",
    "global_dead_code_eliminate",
)
_SYMBOL_LISTS = (
    "@llvm.used",
    "@llvm.compiler.used",
    "@llvm.global.annotations",
    "@llvm.global_ctors",
    "@llvm.global_dtors",
)
"""LLVM's lists of symbols, which would keep inlined functions and replaced variables alive."""


def legalize_module(
    codegen: CodegenPipeline, text: str, omitted_callees: frozenset[str] = frozenset()
) -> LoweredModule:
    """Return the lowering of the valid module `text`. Raises `LoweringError`.

    `omitted_callees` is as for `lower_module`.
    """
    inlined = codegen.optimize(_prepare_inlining(codegen.optimize(text, ())), _INLINE_AND_PROMOTE)
    return lower_module(inlined, omitted_callees)


def _prepare_inlining(text: str) -> str:
    """Mark all but the entry points to be inlined, and removed unless the module is a library.

    Vulkan has no linking, and logical SPIR-V cannot pass most pointers to a function.
    """
    module = Module(text)
    variables = find_global_variables(module)
    edits = remove_inlining_barriers(module)
    edits |= {variables[n].start: (variables[n].end, "") for n in _SYMBOL_LISTS if n in variables}
    module = Module(apply_edits(text, edits))
    attributes = {function: get_string_attributes(function) for function in module.functions}
    entry_points = {each for each in module.functions if "hlsl.shader" in attributes[each]}
    constructors = variables.get("@llvm.global_ctors")
    # An HLSL entry point calls the constructors itself.
    if (
        constructors
        and constructors.type.length
        and not any(map(is_hlsl_entry_point, attributes.values()))
    ):
        raise StructurizeError(
            "@llvm.global_ctors is not supported: call the constructors from the entry point"
        )
    for function in module.functions:
        if function not in entry_points:
            add_function_attribute(function, "alwaysinline")
        if entry_points:
            set_linkage(function, "external" if function in entry_points else "internal")
    return str(module)
