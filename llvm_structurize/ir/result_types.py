"""Infers the result type of an instruction, which most instructions leave implicit."""

from __future__ import annotations

from .folding import parse_integer
from .instructions import Instruction, Operand
from .lexer import compile_pattern, mask_text
from .types import TypeTable

_VECTOR = compile_pattern(r"<\s*((?:vscale\s*x\s*)?\d+)\s*x\s*(.*?)\s*>$")
_POINTER_SUFFIX = compile_pattern(r"(?:\s*addrspace\s*\(\s*\d+\s*\))?\s*\*$")
_ALLOCA_ADDRESS_SPACE = compile_pattern(r",\s*(addrspace\s*\([^)]*\))\s*(?:,\s*!|$)")


def infer_result_type(instruction: Instruction, types: TypeTable, typed_pointers: bool) -> str:
    """Return the type of the result of `instruction`, or "void" if it has none."""
    if not instruction.has_result:
        return "void"
    opcode, operands, explicit_types = instruction.opcode, instruction.operands, instruction.types
    if opcode == "call":
        return instruction.return_type
    if opcode == "alloca":
        match = _ALLOCA_ADDRESS_SPACE.search(mask_text(instruction.text))
        space = f" {instruction.text[match.start(1) : match.end(1)]}" if match else ""
        return f"{explicit_types[0]}{space}*" if typed_pointers else f"ptr{space}"
    if opcode == "getelementptr":
        return _infer_gep_type(explicit_types[0], operands, types)
    if opcode in ("icmp", "fcmp"):
        return _match_shape(operands[0].type, "i1")
    if opcode in ("select", "atomicrmw"):
        return operands[1].type
    if opcode == "cmpxchg":
        return f"{{ {operands[1].type}, i1 }}"
    if opcode == "extractelement":
        return _get_scalar_type(operands[0].type)
    if opcode == "shufflevector":
        return _match_shape(operands[2].type, _get_scalar_type(operands[0].type))
    if opcode == "extractvalue":
        return _get_member_type(operands[0].type, operands[1:], types)
    # A load or a cast has an explicit result type. All others have their first operand's type.
    return explicit_types[0] if explicit_types else operands[0].type


def _infer_gep_type(element_type: str, operands: list[Operand], types: TypeTable) -> str:
    pointer = _get_scalar_type(operands[0].type)
    if suffix := _POINTER_SUFFIX.search(pointer):
        pointer = _get_member_type(element_type, operands[2:], types) + suffix[0]
    vectors = [operand.type for operand in operands if _VECTOR.match(operand.type)]
    return _match_shape(vectors[0], pointer) if vectors else pointer


def _get_member_type(type_: str, indices: list[Operand], types: TypeTable) -> str:
    for _, index in indices:
        type_ = types.parse(type_).get_member(parse_integer(index, 32) or 0).text
    return type_


def _get_scalar_type(type_: str) -> str:
    vector = _VECTOR.match(type_)
    return vector[2] if vector else type_


def _match_shape(shape_type: str, scalar: str) -> str:
    """Return a vector of `scalar` as long as `shape_type` if that is a vector, or else `scalar`."""
    vector = _VECTOR.match(shape_type)
    return f"<{vector[1]} x {scalar}>" if vector else scalar
