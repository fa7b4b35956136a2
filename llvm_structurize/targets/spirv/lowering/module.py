"""Lowers all functions of a module, and replaces its variables."""

from __future__ import annotations

from typing import NamedTuple

from ....ir import Module
from ....ir.data_layout import DataLayout
from ....ir.symbols import find_named_metadata, get_string_attributes
from ....ir.text_edits import Edits
from . import atomics, calls, composites, floats, integers, memory, pointers
from .accesses import record_accesses
from .context import Context, ModuleContext
from .errors import LoweringError
from .function import lower_function
from .objects import MemoryObject, ObjectKind, ObjectTable
from .points_to import DecodedFunction, PointsToAnalysis

RULES = {
    **integers.RULES,
    **floats.RULES,
    **pointers.RULES,
    **composites.RULES,
    **memory.RULES,
    **atomics.RULES,
    **calls.RULES,
}


class LoweredModule(NamedTuple):
    text: str
    """It still declares the replaced variables, which have no uses."""
    forwarded_calls: dict[str, LoweringError]
    """For each callee that is left to LLVM, the error to raise if LLVM fails on it."""
    has_int64: bool
    buffers: list[MemoryObject]
    """The storage buffers that are accessed."""


def lower_module(text: str, omitted_callees: frozenset[str] = frozenset()) -> LoweredModule:
    """Lower `text`, which is as LLVM prints it and has all calls inlined.

    Calls that would be left to LLVM are dropped if their callee is in `omitted_callees`. Raises
    `LoweringError`.
    """
    lowered = _lower_with_native_bits(text, omitted_callees, 32)
    # If some operation needs a real i64 anyway, halves gain nothing.
    return _lower_with_native_bits(text, omitted_callees, 64) if lowered.has_int64 else lowered


def _lower_with_native_bits(
    text: str, omitted_callees: frozenset[str], native_bits: int
) -> LoweredModule:
    module = Module(text)
    layout = DataLayout(4 if module.triple.startswith("spirv32") else 8)
    is_library = not any("hlsl.shader" in get_string_attributes(each) for each in module.functions)
    objects = ObjectTable(module, layout, is_library)
    functions = [DecodedFunction(function) for function in module.functions]
    analysis = PointsToAnalysis(module, layout, objects)
    analysis.solve(functions)
    objects.assign_implicit_bindings()
    accessed = [record_accesses(function, analysis, layout) for function in functions]
    shared = ModuleContext(
        module, layout, objects, analysis, RULES, is_library, native_bits, omitted_callees
    )
    has_int64 = False
    for function, objects_of_function in zip(functions, accessed, strict=True):
        has_int64 |= lower_function(Context(shared, function), objects_of_function)
    edits: Edits = {f.definition.start: (f.definition.end, str(f)) for f in module.functions}
    edits |= find_named_metadata(module, "hlsl.cbs")[1]
    kept = {each.name for each in objects.objects if each.kind is ObjectKind.INTERFACE}
    for name, variable in objects.variables.items():
        if name not in kept:
            declaration = f"{name} = external addrspace({variable.address_space}) global i8"
            edits[variable.start] = variable.end, declaration
    text = "\n".join([module.format_with_edits(edits), *shared.global_definitions.values(), ""])
    buffers = [each for each in objects.objects if each.kind is ObjectKind.BUFFER and each.accesses]
    return LoweredModule(text, shared.forwarded_calls, has_int64, buffers)
