"""An `IRBuilder` that computes wide integers as pairs of halves.

LLVM's optimizer widens indices and counters to i64 although the source has no such type, and a
Vulkan device need not have `Int64`. With `native_bits=32` an i64 is a pair of i32, and becomes a
real i64 only for an operation that has no expansion here. An i128 is always a pair of i64.
"""

from __future__ import annotations

from collections.abc import Sequence

from ....ir import Block, Edge, Function
from ....ir.ir_builder import IRBuilder, IRValue
from ....ir.types import I32, Type, get_integer_type
from .bit_operations import get_constant_like
from .errors import LoweringError


class SplittingBuilder(IRBuilder):
    """Splits each integer of over `native_bits` bits. A pair has `parts` and no name."""

    def __init__(self, function: Function, native_bits: int) -> None:
        super().__init__(function)
        self._native_bits = native_bits

    def convert_to_native(self, value: IRValue) -> IRValue:
        """Return `value` as a single IR value, for an instruction that cannot take halves."""
        if value.type.bits > 64:
            raise LoweringError("this operation is not supported on integers of over 64 bits")
        if value.name:
            return value
        low, high = [
            self.create_cast("zext", half, value.type)
            if half.constant is None
            else half.resize(value.type)
            for half in self._get_halves(value)
        ]
        shifted = super()._emit_binary("shl", high, self.get_constant(value.type, 32))
        return super()._emit_binary("or", shifted, low)

    def _is_split(self, type_: Type) -> bool:
        return type_.kind == "integer" and type_.bits > self._native_bits

    def _get_halves(self, value: IRValue) -> list[IRValue]:
        half = get_integer_type(value.type.bits // 2)
        if value.parts:
            return value.parts
        if value.constant is not None:
            return [self.get_constant(half, value.constant >> n) for n in (0, half.bits)]
        high = super()._emit_binary("lshr", value, self.get_constant(value.type, half.bits))
        return [self.create_cast("trunc", each, half) for each in (value, high)]

    def _join_halves(self, low: IRValue, high: IRValue) -> IRValue:
        type_ = get_integer_type(2 * low.type.bits)
        if low.constant is not None and high.constant is not None:
            return self.get_constant(type_, high.constant << low.type.bits | low.constant)
        pair = IRValue(self, type_, "")
        pair.parts = [low, high]
        pair.active_bits = low.type.bits + high.active_bits if high.active_bits else low.active_bits
        return pair

    def _emit_binary(self, opcode: str, left: IRValue, right: IRValue) -> IRValue:
        if not self._is_split(left.type):
            if opcode == "add" and right.constant and right.constant >> right.type.bits - 1:
                # Mesa 22's OpenGL driver deletes a loop that counts down an array by `add`.
                opcode, right = "sub", -right
            return super()._emit_binary(opcode, left, right)
        (a, a_high), (b, b_high) = self._get_halves(left), self._get_halves(right)
        if opcode in ("and", "or", "xor"):
            low, high = self.create_binary(opcode, a, b), self.create_binary(opcode, a_high, b_high)
        elif opcode == "add":
            low = a + b
            high = a_high + b_high + low.compare("ult", a).resize(a.type)
        elif opcode == "sub":
            low, high = a - b, a_high - b_high - a.compare("ult", b).resize(a.type)
        elif opcode == "mul":
            low, high = a * b, _multiply_high(a, b) + a * b_high + a_high * b
        elif opcode in ("shl", "lshr", "ashr"):
            low, high = self._shift_halves(opcode, a, a_high, b)
        elif a_high.constant == 0 and b_high.constant == 0:
            low, high = self.create_binary("urem" if opcode == "urem" else "udiv", a, b), a_high
        else:
            return super()._emit_binary(
                opcode, self.convert_to_native(left), self.convert_to_native(right)
            )
        return self._join_halves(low, high)

    def _shift_halves(
        self, opcode: str, low: IRValue, high: IRValue, amount: IRValue
    ) -> tuple[IRValue, IRValue]:
        bits = low.type.bits
        is_long, amount = amount.resize(I32).compare("uge", bits), amount & (bits - 1)
        if opcode == "shl":
            shifted = low << amount
            carried = high << amount | shift_by_complement("lshr", low, amount)
            return is_long.select(0, shifted), is_long.select(shifted, carried)
        shifted = self.create_binary(opcode, high, amount)
        carried = low >> amount | shift_by_complement("shl", high, amount)
        fill = high.shift_right_signed(bits - 1) if opcode == "ashr" else 0
        return is_long.select(shifted, carried), is_long.select(fill, shifted)

    def _emit_compare(self, predicate: str, left: IRValue, right: IRValue) -> IRValue:
        if not self._is_split(left.type):
            return super()._emit_compare(predicate, left, right)
        (a, a_high), (b, b_high) = self._get_halves(left), self._get_halves(right)
        if predicate == "eq":
            return a.compare("eq", b) & a_high.compare("eq", b_high)
        if predicate == "ne":
            return a.compare("ne", b) | a_high.compare("ne", b_high)
        by_low, by_high = a.compare("u" + predicate[1:], b), a_high.compare(predicate, b_high)
        return a_high.compare("eq", b_high).select(by_low, by_high)

    def _emit_select(self, condition: IRValue, if_true: IRValue, if_false: IRValue) -> IRValue:
        if not self._is_split(if_true.type):
            return super()._emit_select(condition, if_true, if_false)
        halves = zip(self._get_halves(if_true), self._get_halves(if_false), strict=True)
        return self._join_halves(*[condition.select(a, b) for a, b in halves])

    def _emit_resize(self, value: IRValue, type_: Type, is_signed: bool) -> IRValue:
        if type_.bits < value.type.bits and self._is_split(value.type):
            return self._get_halves(value)[0].resize(type_)
        if self._is_split(type_):
            low = value.resize(get_integer_type(type_.bits // 2), is_signed=is_signed)
            high = (
                low.shift_right_signed(low.type.bits - 1)
                if is_signed
                else get_constant_like(low, 0)
            )
            return self._join_halves(low, high)
        return super()._emit_resize(value, type_, is_signed)

    def create_cast(self, opcode: str, value: IRValue, type_: Type) -> IRValue:
        return super().create_cast(opcode, self.convert_to_native(value), type_)

    def add_parameter(self, block: Block, type_: Type) -> IRValue:
        if not self._is_split(type_):
            return super().add_parameter(block, type_)
        half = get_integer_type(type_.bits // 2)
        return self._join_halves(self.add_parameter(block, half), self.add_parameter(block, half))

    def create_edge(self, target: Block, arguments: Sequence[IRValue] = ()) -> Edge:
        return super().create_edge(target, self._split_values(arguments))

    def _split_values(self, values: Sequence[IRValue]) -> list[IRValue]:
        parts: list[IRValue] = []
        for value in values:
            is_split = self._is_split(value.type)
            parts += self._split_values(self._get_halves(value)) if is_split else [value]
        return parts


def shift_by_complement(opcode: str, value: IRValue, amount: IRValue) -> IRValue:
    """Shift `value` by its width minus `amount`. The result is 0 if `amount` is 0."""
    builder, bits = value.builder, value.type.bits
    if amount.constant is not None:
        return builder.create_binary(opcode, value, bits - amount.constant)
    return builder.create_binary(opcode, builder.create_binary(opcode, value, 1), bits - 1 - amount)


def _multiply_high(left: IRValue, right: IRValue) -> IRValue:
    """Return the high half of the unsigned double-width product of `left` and `right`."""
    if left.active_bits + right.active_bits <= left.type.bits:
        return get_constant_like(left, 0)
    shift = left.type.bits // 2
    mask = (1 << shift) - 1
    a, a_high, b, b_high = left & mask, left >> shift, right & mask, right >> shift
    middle = a_high * b + (a * b >> shift)
    carry = a * b_high + (middle & mask) >> shift
    return a_high * b_high + (middle >> shift) + carry
