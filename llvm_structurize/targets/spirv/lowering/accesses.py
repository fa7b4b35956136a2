"""Classifies the accesses of each memory object, and chooses the type of its array elements."""

from __future__ import annotations

from collections.abc import Iterator
from math import gcd

from ....ir.data_layout import DataLayout, get_bit_width
from ....ir.operations import Operation, TypedOperand
from ....ir.types import DOUBLE, FLOAT, HALF, I32, I64, Type
from .addressing import find_leaves, get_element_stride
from .congruence import MAX_MODULUS, UNKNOWN, Congruence, get_exact_congruence
from .errors import attribute_errors
from .objects import AccessKind, MemoryObject, ObjectKind
from .points_to import MEMORY_COPIES, MEMORY_FILLS, DecodedFunction, Facts, PointsToAnalysis
from .values import is_native_vector

_WRITING_OPERATIONS = ("store", "atomicrmw", "cmpxchg", *MEMORY_COPIES, *MEMORY_FILLS)
FLOAT_ATOMICS = ("fadd", "fsub")
"""The atomic operations that Vulkan does on a float."""


def get_atomic_operation(operation: Operation) -> str:
    """Return "load", "store", "cmpxchg", the operation of an `atomicrmw`, or "" if not atomic."""
    if operation.name == "atomicrmw":
        return next(flag for flag in operation.flags if flag != "volatile")
    return operation.name if operation.name == "cmpxchg" or "atomic" in operation.flags else ""


def get_accessed_type(operation: Operation) -> Type:
    """Return the type that a load, a store or an atomic instruction reads or writes."""
    if operation.name == "load":
        return operation.type
    return operation.operands[operation.name != "store"].type


def get_address(operation: Operation) -> TypedOperand:
    """Return the pointer operand of a load, a store or an atomic instruction."""
    return operation.operands[operation.name == "store"]


def refine_congruence(facts: Facts, alignment: int, layout: DataLayout) -> Congruence:
    """Return the congruence of a pointer with `facts` in an access that declares `alignment`.

    Clang declares the data layout's alignment for the elements of a buffer even where their
    stride does not have it, so it counts only as far as the stride agrees.
    """
    congruence = facts.congruence or UNKNOWN
    for target in facts.targets:
        if target.kind is ObjectKind.BUFFER:
            for handle_type in target.handle_types:
                if handle_type.members[0].members and handle_type.members[0].members[0].length == 3:
                    alignment = gcd(alignment, get_element_stride(handle_type, layout))
    if congruence.residue == 0 and congruence.modulus < alignment:
        return Congruence(min(alignment, MAX_MODULUS))
    return congruence


def get_promised_alignment(operation: Operation) -> int:
    """Return the `align` of an access. No non-atomic access needs more than that of a word."""
    return operation.alignment if get_atomic_operation(operation) else min(operation.alignment, 4)


def record_accesses(
    function: DecodedFunction, analysis: PointsToAnalysis, layout: DataLayout
) -> set[MemoryObject]:
    """Add the accesses of `function` to each object's `accesses`, and return those objects."""
    accessed: set[MemoryObject] = set()
    for operations in function.operations.values():
        for operation in operations:
            with attribute_errors(function.function, operation):
                for targets, kind in _classify_access(operation, function, analysis, layout):
                    accessed |= targets
                    for target in targets:
                        target.accesses.add(kind)
                if operation.name in _WRITING_OPERATIONS:
                    for target in analysis.get_facts(function, get_address(operation)).targets:
                        target.is_written = True
    return accessed


def _classify_access(
    operation: Operation, function: DecodedFunction, analysis: PointsToAnalysis, layout: DataLayout
) -> Iterator[tuple[frozenset[MemoryObject], AccessKind]]:
    name = operation.name
    if name in ("load", "store", "atomicrmw", "cmpxchg"):
        facts = analysis.get_facts(function, get_address(operation))
        congruence = refine_congruence(facts, get_promised_alignment(operation), layout)
        for leaf in find_leaves(get_accessed_type(operation), layout):
            alignment = congruence.add(get_exact_congruence(leaf.offset)).alignment
            yield facts.targets, AccessKind(leaf.type, alignment, get_atomic_operation(operation))
    elif name in (*MEMORY_COPIES, *MEMORY_FILLS) or name.endswith(
        (".updatecounter", "dimensions.x")
    ):
        for operand in operation.operands[: 2 if name in MEMORY_COPIES else 1]:
            yield analysis.get_facts(function, operand).targets, AccessKind(I32, 1)


def select_cell_type(target: MemoryObject) -> Type:
    """Return the element type of the array that holds `target`.

    That is i32, unless all accesses are aligned and of one other scalar or vector type. Then they
    need no conversion.
    """
    kinds = target.accesses
    types = {kind.type for kind in kinds}
    scalars = {type_.scalar for type_ in types}
    if len(scalars) != 1 or (target.initializer and not target.is_zero_initialized):
        return I32
    (scalar,), alignment = scalars, min([kind.alignment for kind in kinds])
    atomics = {kind.atomic_operation for kind in kinds if target.is_shared} - {""}
    if 8 * alignment < scalar.bits:
        return I32
    if atomics:
        is_float = scalar == FLOAT and atomics.issubset(FLOAT_ATOMICS)
        return scalar if is_float else I64 if scalar.bits == 64 and len(types) == 1 else I32
    (first, *others), is_aligned = (
        types,
        all(8 * k.alignment >= get_bit_width(k.type) for k in kinds),
    )
    if not others and is_native_vector(first) and first.length != 3 and is_aligned:
        return first
    return scalar if scalar in (HALF, FLOAT, DOUBLE) else I32
