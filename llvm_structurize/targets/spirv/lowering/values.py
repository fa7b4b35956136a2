"""How the lowering represents a value of each type.

| type                                          | representation                            |
|-----------------------------------------------|-------------------------------------------|
| i1, half, float, double                       | itself                                    |
| other integers                                | zero-extended to i32, i64 or i128         |
| vectors of 2 to 4 i32, half, float or double  | itself: a *native vector*                 |
| other vectors, arrays and structs             | a list of the elements' representations   |
| pointers and resource handles                 | `Pointer`                                 |
"""

from __future__ import annotations

from collections.abc import Iterator
from math import gcd
from typing import NamedTuple, TypeAlias

from ....ir.folding import to_signed
from ....ir.ir_builder import IRBuilder, IRValue
from ....ir.types import DOUBLE, FLOAT, HALF, I1, I32, Type, get_integer_type
from .congruence import UNKNOWN, Congruence
from .errors import LoweringError
from .wide_integers import SplittingBuilder

MAX_INTEGER_BITS = 128
MAX_SCALARS_IN_VALUE = 1 << 16
_HANDLE_NAMES = ("spirv.VulkanBuffer", "spirv.Image", "spirv.SignedImage", "spirv.Sampler")


class Offset(NamedTuple):
    """The byte offset `constant + scale * index`, in wrapping 32-bit arithmetic.

    Keeping the scale separate makes the index of a word or an element free in most cases.
    """

    constant: int
    scale: int
    index: IRValue  # type: ignore[assignment]

    def add_constant(self, byte_count: int) -> Offset:
        return self._replace(constant=self.constant + byte_count)

    def add_scaled(self, index: IRValue, scale: int) -> Offset:
        """Return this offset plus `scale` times the i32 `index`."""
        if index.constant is not None or not scale:
            return self.add_constant(to_signed(index.constant or 0, 32) * scale)
        common = gcd(self.scale, scale)
        total = self.index * (self.scale // common) + index * (scale // common)
        return Offset(self.constant, common, total)

    def divide(self, unit: int, *, is_signed: bool = False) -> IRValue:
        """Return the offset divided by the power of two `unit`, rounded down."""
        if self.scale % unit == 0:
            return self.index * (self.scale // unit) + self.constant // unit
        byte_offset, shift = self.divide(1), unit.bit_length() - 1
        return byte_offset.shift_right_signed(shift) if is_signed else byte_offset >> shift


class Pointer(NamedTuple):
    """An address within a memory object, or at offset 0 the handle of a resource."""

    object_id: IRValue
    offset: Offset
    descriptor_index: IRValue
    """The index in an array of resources. No other object reads it."""


Lowered: TypeAlias = "IRValue | Pointer | list[Lowered]"


def create_pointer(builder: IRBuilder, object_id: int, byte_offset: int = 0) -> Pointer:
    """Return the constant pointer to `byte_offset` in the object `object_id`."""
    zero = builder.get_constant(I32, 0)
    return Pointer(builder.get_constant(I32, object_id), Offset(byte_offset, 0, zero), zero)


def is_handle(type_: Type) -> bool:
    return type_.name in _HANDLE_NAMES


def is_address(type_: Type) -> bool:
    """Return whether `type_` is represented by a `Pointer`."""
    return type_.kind == "pointer" or is_handle(type_)


def contains_address(type_: Type) -> bool:
    return any(map(contains_address, type_.members)) if type_.is_composite else is_address(type_)


def is_native_vector(type_: Type) -> bool:
    is_short = type_.kind == "vector" and 2 <= type_.length <= 4
    return is_short and type_.scalar in (I32, FLOAT, HALF, DOUBLE)


def is_list(type_: Type) -> bool:
    """Return whether `type_` is represented by a list."""
    return type_.is_composite and not is_native_vector(type_)


def get_container_type(type_: Type) -> Type:
    """Return the type of the `IRValue` that represents the scalar or native vector `type_`."""
    if type_ in (I32, I1, FLOAT, HALF, DOUBLE) or is_native_vector(type_) or type_.kind == "target":
        return type_
    if type_.kind == "integer" and type_.bits <= MAX_INTEGER_BITS:
        return get_integer_type(max(32, 1 << (type_.bits - 1).bit_length()))
    raise LoweringError(f"the type '{type_}' is not supported")


def count_scalars(type_: Type) -> int:
    if type_.kind == "struct":
        return sum(map(count_scalars, type_.members))
    return type_.length * max(count_scalars(type_.members[0]), 1) if type_.is_composite else 1


def get_member_types(type_: Type) -> list[Type]:
    """Return the type of each field or element of a value of the composite `type_`."""
    if type_.length > 4 and (count := count_scalars(type_)) > MAX_SCALARS_IN_VALUE:
        raise LoweringError(f"a value has {count} scalars, and the limit is {MAX_SCALARS_IN_VALUE}")
    return type_.members if type_.kind == "struct" else type_.members * type_.length


def create_zero(builder: IRBuilder, type_: Type) -> Lowered:
    """Return `zeroinitializer`, which also replaces `undef` and `poison`."""
    if is_address(type_):
        return create_pointer(builder, 0)
    if is_list(type_):
        return [create_zero(builder, member) for member in get_member_types(type_)]
    if type_.kind == "target":
        return builder.create_argument(type_, "poison")
    return builder.get_constant(get_container_type(type_), 0)


def as_value(lowered: Lowered) -> IRValue:
    """Narrow the type of `lowered`, which represents a scalar or a native vector."""
    assert isinstance(lowered, IRValue)
    return lowered


def as_pointer(lowered: Lowered) -> Pointer:
    """Narrow the type of `lowered`, which represents a pointer or a handle."""
    assert isinstance(lowered, Pointer)
    return lowered


def get_elements(composite: Lowered) -> list[Lowered]:
    """Return the elements or fields of `composite`."""
    if isinstance(composite, list):
        return composite
    vector = as_value(composite)
    return [vector.builder.extract_element(vector, index) for index in range(vector.type.length)]


def create_composite(builder: IRBuilder, type_: Type, elements: list[Lowered]) -> Lowered:
    """Return the value of `type_` that consists of `elements`."""
    if is_native_vector(type_):
        return builder.create_vector([as_value(element) for element in elements])
    return elements


def flatten_value(lowered: Lowered, congruence: Congruence = UNKNOWN) -> list[IRValue]:
    """Return the IR values that a phi or a select of `lowered` must carry.

    A pointer whose offset has `congruence` carries only the quotient by the modulus.
    """
    if isinstance(lowered, Pointer):
        offset = lowered.offset.add_constant(-congruence.residue)
        quotient = offset.divide(congruence.modulus, is_signed=True)
        return [lowered.object_id, quotient, lowered.descriptor_index]
    if isinstance(lowered, list):
        return [value for element in lowered for value in flatten_value(element)]
    return [lowered]


def unflatten_value(
    type_: Type, values: Iterator[IRValue], congruence: Congruence = UNKNOWN
) -> Lowered:
    """Invert `flatten_value`, taking from `values` as many as `type_` needs."""
    if is_address(type_):
        object_id, quotient = next(values), next(values)
        offset = Offset(congruence.residue, congruence.modulus, quotient)
        return Pointer(object_id, offset, next(values))
    if is_list(type_):
        return [unflatten_value(member, values) for member in get_member_types(type_)]
    return next(values)


def select_values(
    condition: IRValue,
    type_: Type,
    if_true: Lowered,
    if_false: Lowered,
    congruence: Congruence = UNKNOWN,
) -> Lowered:
    """Return `select` by the i1 `condition` for operands of any `type_`."""
    pairs = zip(
        flatten_value(if_true, congruence), flatten_value(if_false, congruence), strict=True
    )
    return unflatten_value(type_, iter([condition.select(a, b) for a, b in pairs]), congruence)


def convert_to_native(builder: SplittingBuilder, lowered: Lowered, type_: Type) -> IRValue:
    """Return `lowered` as one value of its original `type_`, for a call or a return."""
    _check_native_type(type_)
    if not isinstance(lowered, list):
        return builder.convert_to_native(as_value(lowered).resize(type_))
    return builder.create_vector(
        [convert_to_native(builder, each, type_.scalar) for each in lowered]
    )


def convert_from_native(value: IRValue) -> Lowered:
    """Return the representation of `value`, which is an argument or the result of a call."""
    type_ = value.type
    _check_native_type(type_)
    if not is_list(type_):
        return value.resize(get_container_type(type_))
    return [convert_from_native(as_value(element)) for element in get_elements(value)]


def _check_native_type(type_: Type) -> None:
    is_illegal_integer = type_.kind == "integer" and type_.bits not in (1, 8, 16, 32, 64)
    is_illegal_vector = type_.kind == "vector" and not 2 <= type_.length <= 4
    # The opcodes from 4096 on belong to extensions, whose capabilities LLVM does not declare.
    is_extension = type_.name == "spirv.Type" and type_.parameters[0] >= 4096
    is_illegal = is_illegal_integer or is_illegal_vector or is_extension
    if is_illegal or type_.is_aggregate or is_address(type_):
        raise LoweringError(f"a value of type '{type_}' cannot be passed to or from a function")
