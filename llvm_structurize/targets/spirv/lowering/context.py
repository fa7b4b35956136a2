"""The state that all lowering rules share, for a module and for one function."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

from ....ir import Block, Module
from ....ir.constants import (
    Aggregate,
    Constant,
    Expression,
    Float,
    Global,
    Integer,
)
from ....ir.data_layout import DataLayout
from ....ir.float_bits import encode_float
from ....ir.ir_builder import IRValue
from ....ir.operations import Operation, TypedOperand, decode_expression
from ....ir.symbols import get_string_attributes
from ....ir.types import I32, Type
from .congruence import UNKNOWN, Congruence
from .errors import LoweringError
from .objects import MemoryObject, ObjectTable
from .points_to import DecodedFunction, Facts, PointsToAnalysis
from .storage import Storage
from .values import (
    Lowered,
    Pointer,
    as_pointer,
    as_value,
    create_composite,
    create_pointer,
    create_zero,
    get_container_type,
    get_elements,
)
from .wide_integers import SplittingBuilder

Rule: TypeAlias = "Callable[[Context, Operation], Lowered | None]"
"""Emits the lowering of an operation, and returns its result."""


@dataclass
class ModuleContext:
    module: Module
    layout: DataLayout
    objects: ObjectTable
    analysis: PointsToAnalysis
    rules: Mapping[str, Rule]
    """By `Operation.name`. The key "llvm.spv" has the rule for that family's other intrinsics."""
    is_library: bool
    native_bits: int
    """32 to compute i64 in halves, or 64."""
    omitted_callees: frozenset[str] = frozenset()
    """Calls of these are dropped, to find out which one LLVM fails on."""
    forwarded_calls: dict[str, LoweringError] = field(default_factory=dict)
    """For each callee that is left to LLVM, the error to raise if LLVM fails on it."""
    global_definitions: dict[str, str] = field(default_factory=dict)
    """The line that defines each new global variable, by its name."""
    resource_names: dict[MemoryObject, str] = field(default_factory=dict)
    has_signed_atomics: dict[MemoryObject, bool] = field(default_factory=dict)


def is_hlsl_entry_point(attributes: Mapping[str, str]) -> bool:
    """Return whether a function with these string `attributes` is an entry point from HLSL.

    Clang gives each function the second attribute, and writes entry points only for HLSL.
    """
    return "hlsl.shader" in attributes and "stack-protector-buffer-size" in attributes


class Context:
    """Lowers the function `decoded` of the module `shared`."""

    def __init__(self, shared: ModuleContext, decoded: DecodedFunction) -> None:
        self.shared = shared
        self.decoded = decoded
        self.layout = shared.layout
        self.attributes = get_string_attributes(decoded.function)
        self.builder = SplittingBuilder(decoded.function, shared.native_bits)
        self.values: dict[str, Lowered] = {}
        self.storages: dict[MemoryObject, Storage] = {}
        self.blocks: dict[str, Block] = {}
        """The new block at which each block of the input starts, by the input's name."""
        self.source_block = decoded.graph.blocks[0]
        """The block of the input that is being lowered."""
        self.declared_indices: set[IRValue] = set()
        """The descriptor indices that the input's own handles have."""
        self.kept_tokens: set[str] = set()
        self.opaque_zero: IRValue | None = None

    @property
    def stage(self) -> str:
        """The shader stage of an entry point, such as "compute", or "" for another function."""
        return self.attributes.get("hlsl.shader", "")

    def apply_rule(self, operation: Operation) -> Lowered | None:
        """Emit the lowering of `operation`, and return its result."""
        name, rules = operation.name, self.shared.rules
        rule = rules.get(name) or (rules["llvm.spv"] if name.startswith("llvm.spv.") else None)
        if rule is None:
            description = "intrinsic" if name.startswith("llvm.") else "instruction"
            raise LoweringError(f"the {description} '{name}' is not supported")
        return rule(self, operation)

    def get_facts(self, operand: TypedOperand) -> Facts:
        return self.shared.analysis.get_facts(self.decoded, operand)

    def get_congruence(self, name: str | None) -> Congruence:
        """Return the congruence of the local `name`."""
        return self.decoded.facts.get(name or "", Facts()).congruence or UNKNOWN

    def define(self, name: str, lowered: Lowered) -> None:
        """Record the lowering of the local `name`."""
        if isinstance(lowered, Pointer) and len(targets := self.decoded.facts[name].targets) == 1:
            (target,) = targets
            if target is not self.shared.objects.integer:
                lowered = lowered._replace(object_id=self.builder.get_constant(I32, target.id))
        self.values[name] = lowered

    def get_operand(self, operand: TypedOperand) -> Lowered:
        """Return the lowering of a local or a constant."""
        if not operand.is_constant:
            return self.values[operand.value]
        if operand.value == "zeroinitializer":
            return create_zero(self.builder, operand.type)
        return self.lower_constant(self.shared.analysis.get_constant(operand), operand.type)

    def get_value(self, operand: TypedOperand) -> IRValue:
        return as_value(self.get_operand(operand))

    def get_pointer(self, operand: TypedOperand) -> Pointer:
        return as_pointer(self.get_operand(operand))

    def lower_constant(self, constant: Constant, type_: Type) -> Lowered:
        match constant:
            case Integer():
                return self.builder.get_constant(get_container_type(type_), constant.value)
            case Float():
                bits = encode_float(constant.value, get_container_type(type_).bits)
                return self.builder.get_constant(type_, bits)
            case Global():
                return self._get_global_pointer(TypedOperand(type_, "@" + constant.name))
            case Aggregate():
                elements = [
                    self.lower_constant(element, type_.get_member(index))
                    for index, element in enumerate(constant.elements)
                ]
                return create_composite(self.builder, type_, elements)
            case Expression():
                operation = decode_expression(constant.text, self.shared.module)
                result = self.apply_rule(operation) if operation else None
                if result is None:
                    raise LoweringError(f"the constant '{type_} {constant.text}' is not supported")
                return result
        return create_zero(self.builder, type_)

    def _get_global_pointer(self, variable: TypedOperand) -> Pointer:
        targets = self.get_facts(variable).targets
        if len(targets) != 1:
            raise LoweringError(f"the cbuffer of {variable.value} must be bound exactly once")
        member = self.shared.objects.constant_buffer_members.get(variable.value)
        return create_pointer(self.builder, next(iter(targets)).id, member.offset if member else 0)

    def map_elements(self, operation: Operation, lower_scalar: Callable[..., Lowered]) -> Lowered:
        """Apply `lower_scalar` to the operands of `operation`, for each element if any is a vector.

        If the result is a struct of vectors, `lower_scalar` returns a list of its fields.
        """
        operands = [self.get_operand(operand) for operand in operation.operands]
        types = [operand.type for operand in operation.operands]
        length = max([type_.length for type_ in types if type_.kind == "vector"], default=0)
        if not length:
            return lower_scalar(*operands)
        columns = [
            get_elements(operand) if type_.kind == "vector" else [operand] * length
            for operand, type_ in zip(operands, types, strict=True)
        ]
        results = [lower_scalar(*row) for row in zip(*columns, strict=True)]
        if operation.type.kind != "struct":
            return create_composite(self.builder, operation.type, results)
        return [
            create_composite(self.builder, member, [get_elements(each)[index] for each in results])
            for index, member in enumerate(operation.type.members)
        ]
