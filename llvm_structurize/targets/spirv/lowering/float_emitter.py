"""Emits float instructions so that they keep LLVM's semantics under any Vulkan driver.

Unless an execution mode forbids it, a driver may assume that there are no NaNs, infinities or
signed zeros, and naga rejects that mode. So every special case is decided by a test of the bits,
except where the operation's fast-math flags rule the case out.
"""

from __future__ import annotations

from collections.abc import Iterable
from math import inf

from ....ir.float_bits import decode_float, encode_float
from ....ir.ir_builder import IRValue
from ....ir.types import DOUBLE, FLOAT, HALF, I1, Type
from ..markers import Marker
from .context import Context
from .opaque import get_opaque_zero
from .soft_float import (
    FORMATS,
    create_float,
    get_float_bits,
    round_to_float,
    unpack_float,
)

_FLAGS = ("reassoc", "nnan", "ninf", "nsz", "arcp", "contract", "afn")
_RELAXING_FLAGS = frozenset(["reassoc", "nnan", "ninf", "nsz"])
"""With these, an operation allows all that a driver may do."""


class FloatEmitter:
    """Emits the parts of one operation whose keywords are `flags`."""

    def __init__(self, context: Context, flags: Iterable[str]) -> None:
        self.context = context
        self.builder = context.builder
        self.flags = frozenset(_FLAGS if "fast" in flags else flags).intersection(_FLAGS)
        self.is_relaxed = self.flags >= _RELAXING_FLAGS
        self._flags_text = "".join([f"{flag} " for flag in _FLAGS if flag in self.flags])
        self._false = self.builder.get_constant(I1, 0)

    def get_constant(self, type_: Type, number: float) -> IRValue:
        """Return the constant of `type_` that is nearest to `number`."""
        return self.builder.get_constant(type_, encode_float(number, type_.scalar.bits))

    def get_magnitude(self, value: IRValue) -> IRValue:
        """Return the bits of `value` without the sign."""
        return get_float_bits(value) & FORMATS[value.type].sign_bit - 1

    def is_nan(self, value: IRValue) -> IRValue:
        if "nnan" in self.flags or value.text.startswith(("sitofp", "uitofp")):
            return self._false
        return self.get_magnitude(value).compare("ugt", FORMATS[value.type].infinity)

    def is_infinite(self, value: IRValue) -> IRValue:
        if "ninf" in self.flags:
            return self._false
        return self.get_magnitude(value).compare("eq", FORMATS[value.type].infinity)

    def is_nonfinite(self, value: IRValue) -> IRValue:
        if self.flags >= {"nnan", "ninf"}:
            return self._false
        return self.get_magnitude(value).compare("uge", FORMATS[value.type].infinity)

    def is_zero(self, value: IRValue) -> IRValue:
        return self.get_magnitude(value).compare("eq", 0)

    def has_sign_bit(self, value: IRValue) -> IRValue:
        return get_float_bits(value).compare("uge", FORMATS[value.type].sign_bit)

    def exceeds_magnitude(self, value: IRValue, limit: float) -> IRValue:
        """Return whether |`value`| is above `limit`, or is NaN."""
        return self.get_magnitude(value).compare("ugt", encode_float(limit, value.type.bits))

    def copy_sign(self, magnitude: IRValue, sign: IRValue) -> IRValue:
        sign_bit = get_float_bits(sign) & FORMATS[sign.type].sign_bit
        return create_float(self.get_magnitude(magnitude) | sign_bit, magnitude.type)

    def keep_zero_sign(self, result: IRValue, operand: IRValue) -> IRValue:
        """Return `result`, which has the sign of `operand` except perhaps if it is zero."""
        return result if "nsz" in self.flags else self.copy_sign(result, operand)

    def select_constant(self, condition: IRValue, number: float, otherwise: IRValue) -> IRValue:
        return condition.select(self.get_constant(otherwise.type, number), otherwise)

    def select_nan(self, condition: IRValue, otherwise: IRValue) -> IRValue:
        """Return NaN if `condition` holds. With the flag `nnan` that result is poison anyway."""
        if "nnan" in self.flags:
            return otherwise
        return self.select_constant(condition, float("nan"), otherwise)

    def compare_ordered(self, predicate: str, left: IRValue, right: IRValue) -> IRValue:
        """Return the ordered `predicate`, such as "lt". It is unspecified if an operand is NaN."""
        text = f"fcmp {self._flags_text}o{predicate} {left}, {right.name}"
        return self.builder.emit(I1, text, left, right)

    def call(self, name: str, *operands: IRValue) -> IRValue:
        """Return Vulkan's version of the intrinsic `llvm.name`."""
        type_ = operands[0].type
        return self.builder.emit_intrinsic(type_, f"llvm.{name}", *operands, flags=self._flags_text)

    def compute(self, opcode: str, left: IRValue, right: IRValue) -> IRValue:
        """Return `left opcode right`, rounded by itself unless the flags relax that."""
        attachment = ""
        if not self.is_relaxed:
            attachment = Marker("strict").format_attachment()
            is_repeated = right is left and right.constant is None
            right = (
                self.make_opaque(right) if is_repeated else self.make_special_constant_opaque(right)
            )
            left = self.make_special_constant_opaque(left)
        text = f"{opcode} {self._flags_text}{left}, {right.name}{attachment}"
        result = self.builder.emit(left.type, text, left, right)
        return result if self.is_relaxed else self.make_opaque(result)

    def make_special_constant_opaque(
        self, value: IRValue, *, includes_zero: bool = True
    ) -> IRValue:
        """Make a constant zero, infinity or NaN opaque, so that a driver cannot fold it.

        A driver would fold it as if it were finite.
        """
        magnitude = (
            1.0 if value.constant is None else abs(decode_float(value.constant, value.type.bits))
        )
        is_ordinary = magnitude < inf and (magnitude > 0 or not includes_zero)
        return value if is_ordinary else self.make_opaque(value)

    def make_opaque(self, value: IRValue) -> IRValue:
        """Return `value` through an identity that a driver can neither fold nor rewrite across.

        naga drops the `NoContraction` decoration that says the same. The identity is an `xor` with
        a zero that is known only at run time.
        """
        builder, zero = self.builder, get_opaque_zero(self.context)
        if zero is None:
            return value
        if value.type == FLOAT:
            return create_float(get_float_bits(value) ^ zero, FLOAT)
        # The bits of the other types are costly, so they pass through a select. Mesa would factor a
        # product with an opaque 1 out of sums, and then reassociate them.
        number = 1.0 if value.constant is None else decode_float(value.constant, value.type.bits)
        opcode = "fpext" if value.type == DOUBLE else "fptrunc"
        hidden = builder.create_cast(
            opcode, self.make_opaque(self.get_constant(FLOAT, number)), value.type
        )
        return hidden if value.constant is not None else zero.compare("eq", 0).select(value, hidden)

    def convert(self, value: IRValue, type_: Type) -> IRValue:
        """Return `fpext` or `fptrunc` of `value` to `type_`."""
        if value.type == type_:
            return value
        if type_.scalar.bits > value.type.scalar.bits:
            return self.builder.create_cast("fpext", value, type_)
        if self.is_relaxed:
            return self.builder.create_cast("fptrunc", value, type_)
        if (value.type, type_) == (DOUBLE, FLOAT):
            return self.make_opaque(self.builder.create_cast("fptrunc", value, type_))
        # Drivers round to `half` toward zero, or twice.
        source, half = FORMATS[value.type], FORMATS[HALF]
        number = unpack_float(get_float_bits(value), source)
        return create_float(self.is_nan(value).select(0x7E00, round_to_float(number, half)), HALF)

    def promote(self, value: IRValue) -> IRValue:
        """Return a `half` as a `float`, whose bits are cheaper to test, and others unchanged."""
        return self.convert(value, FLOAT) if value.type == HALF else value
