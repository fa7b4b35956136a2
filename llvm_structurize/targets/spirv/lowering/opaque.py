"""A zero that no driver can know at compile time, derived from a built-in input of the stage."""

from __future__ import annotations

from typing import NamedTuple

from ....ir.ir_builder import IRValue
from ....ir.types import FLOAT, I1, I32, Type, get_vector_type
from ..markers import format_decoration
from .context import Context
from .objects import INPUT_SPACE

_HASH_FACTOR = 0x9E3779B1
_BUILT_IN_DECORATION = 11


class _BuiltIn(NamedTuple):
    number: int
    type: Type


_BUILT_INS = {"vertex": _BuiltIn(42, I32), "pixel": _BuiltIn(15, get_vector_type(4, FLOAT))}
"""`VertexIndex` and `FragCoord`."""


def get_opaque_zero(context: Context) -> IRValue | None:
    """Return the i32, or None in a library function, which has no input of its own."""
    if context.opaque_zero is None and (word := _emit_input_word(context)):
        emit = context.builder.emit_in_prologue
        # Only 2**32 - 1 gives this product. It is no workgroup id, vertex index or coordinate.
        product = emit(I32, f"mul {word}, {_HASH_FACTOR}", word)
        is_impossible = emit(I1, f"icmp eq {product}, {-_HASH_FACTOR % 2**32}", product)
        context.opaque_zero = emit(I32, f"select {is_impossible}, i32 -1, i32 0", is_impossible)
    return context.opaque_zero


def _emit_input_word(context: Context) -> IRValue | None:
    emit = context.builder.emit_in_prologue
    if context.stage == "compute":
        return emit(I32, "call i32 @llvm.spv.group.id(i32 0)")
    built_in = _BUILT_INS.get(context.stage)
    if built_in is None:
        return None
    variable = _get_built_in_variable(context, built_in)
    value = emit(built_in.type, f"load {built_in.type}, ptr addrspace({INPUT_SPACE}) {variable}")
    if built_in.type == I32:
        return value
    coordinate = emit(FLOAT, f"extractelement {value}, i32 0", value)
    return emit(I32, f"bitcast {coordinate} to i32", coordinate)


def _get_built_in_variable(context: Context, built_in: _BuiltIn) -> str:
    """Return the name of the module's variable for `built_in`. A second one would be invalid."""
    shared, decoration = context.shared, [_BUILT_IN_DECORATION, built_in.number]
    metadata, objects = shared.module.metadata, shared.objects
    for name, variable in objects.variables.items():
        decorations = metadata.get_operands(variable.attachments.get("spirv.Decorations", "!{}"))
        if variable.address_space == INPUT_SPACE and decoration in map(
            metadata.get_integers, decorations
        ):
            return objects.get_variable(name).name
    name = f"@built.in.{built_in.number}"
    shared.global_definitions[name] = (
        f"{name} = external hidden addrspace({INPUT_SPACE}) externally_initialized constant "
        f"{built_in.type}{format_decoration(*decoration)}"
    )
    return name
