"""Floating-point literals, in the syntax of LLVM 23 and in that of earlier releases.

| literal                      | since LLVM 23                                        |
|------------------------------|------------------------------------------------------|
| `0.1`, `0x1.8p3`             | rounded once, to nearest even, in the operand's type |
| `f0x3DCCCCCD`                | the bits of the operand's type                       |
| `-inf`, `+qnan`, `+nan(0x1)` | infinities and NaNs. `snan` is a signaling NaN       |

Earlier releases read a decimal as a `double`, and require that it is exact in the operand's type.
"""

from __future__ import annotations

from operator import mul
from typing import Final, NamedTuple

from .lexer import compile_pattern

FLOAT_LITERAL: Final = (
    r"f0x[0-9A-Fa-f]+|[-+](?:inf|qnan|s?nan\(0x[0-9A-Fa-f]+\))"
    r"|[-+]?0x[0-9A-Fa-f]+\.[0-9A-Fa-f]*[pP][-+]?\d+|[-+]?\d+\.\d*(?:[eE][-+]?\d+)?"
)
"""Matches what `parse_float` accepts."""

_DECIMAL: Final = compile_pattern(r"(\d+)\.(\d*)(?:[eE]([-+]?)0*(\d+))?")
_HEXADECIMAL: Final = compile_pattern(r"0x(\w+)\.(\w*)[pP]([-+]?)0*(\d+)")
_MAX_EXPONENT_DIGITS: Final = 12
_MAX_MAGNITUDE: Final = 17_000
"""No type has a value above this power of two, or a nonzero value below its reciprocal."""
_MAX_DECIMAL_DIGITS: Final = 12_000
"""A rounding boundary of any type has fewer significant digits."""
_DIGITS_PER_CHUNK: Final = 500
"""Python limits the length of a decimal string that `int` converts."""


class FloatFormat(NamedTuple):
    """An IEEE 754 binary format. `fraction_bits` does not count the leading significand bit."""

    exponent_bits: int
    fraction_bits: int
    min_exponent: int
    """The base-2 exponent of the smallest subnormal."""

    @property
    def sign_bit(self) -> int:
        return 1 << self.exponent_bits + self.fraction_bits

    @property
    def infinity(self) -> int:
        return self.sign_bit - (1 << self.fraction_bits)


_DOUBLE: Final = FloatFormat(11, 52, -1074)
FLOAT_FORMATS: Final = {
    "half": FloatFormat(5, 10, -24),
    "bfloat": FloatFormat(8, 7, -133),
    "float": FloatFormat(8, 23, -149),
    "double": _DOUBLE,
    "x86_fp80": FloatFormat(15, 63, -16445),
    "fp128": FloatFormat(15, 112, -16494),
    "ppc_fp128": FloatFormat(11, 105, -1074),
}
"""`x86_fp80` and `ppc_fp128` round in these formats, but are stored differently."""

_STORAGE_BITS: Final = {"x86_fp80": 80, "ppc_fp128": 128}
_LOW_WORD: Final = (1 << 64) - 1


class FloatLiteralError(ValueError):
    """A literal that its type cannot represent."""


def parse_float(type_: str, literal: str) -> int:
    """Return the bits that LLVM 23 stores for `literal`, a `FLOAT_LITERAL` of type `type_`."""
    format_ = FLOAT_FORMATS[type_]
    if literal.startswith("f0x"):
        digit_count = _STORAGE_BITS.get(type_, format_.sign_bit.bit_length()) // 4
        if len(literal) != len("f0x") + digit_count:
            raise FloatLiteralError(f"an 'f0x' literal of type {type_} needs {digit_count} digits")
        return int(literal[len("f0x") :], 16)
    unsigned = literal.lstrip("+-")
    if unsigned[0].isdigit():
        bits = _parse_finite(unsigned, format_, type_)
    else:
        bits = _parse_non_finite(unsigned, format_)
    if literal[0] == "-":
        bits |= format_.sign_bit
    if type_ == "x86_fp80":
        sign_and_exponent, fraction = divmod(bits, 1 << format_.fraction_bits)
        integer_bit = int(bool(bits & format_.infinity))
        return (sign_and_exponent << 1 | integer_bit) << format_.fraction_bits | fraction
    return _split_double_double(bits) if type_ == "ppc_fp128" else bits


def format_legacy_float(type_: str, bits: int) -> str:
    """Return the hexadecimal literal that every LLVM release reads as `bits` of type `type_`."""
    if type_ == "half":
        return f"0xH{bits:04X}"
    if type_ == "bfloat":
        return f"0xR{bits:04X}"
    if type_ == "x86_fp80":
        return f"0xK{bits:020X}"
    if type_ in ("fp128", "ppc_fp128"):
        return f"0x{'L' if type_ == 'fp128' else 'M'}{bits & _LOW_WORD:016X}{bits >> 64:016X}"
    return f"0x{convert_to_double(bits, FLOAT_FORMATS[type_]):016X}"


def convert_to_double(bits: int, format_: FloatFormat) -> int:
    """Return the double nearest to `bits` of `format_`. A NaN keeps its leading payload bits."""
    sign = _DOUBLE.sign_bit if bits & format_.sign_bit else 0
    magnitude = bits & format_.sign_bit - 1
    if magnitude >= format_.infinity:
        payload = magnitude - format_.infinity << _DOUBLE.fraction_bits >> format_.fraction_bits
        return sign | _DOUBLE.infinity | payload
    return sign | _round(_count_ulps(magnitude, format_), 1 << -format_.min_exponent, _DOUBLE)


def _count_ulps(magnitude: int, format_: FloatFormat) -> int:
    """Return the finite value with the bits `magnitude`, in units of the smallest subnormal."""
    shift = max((magnitude >> format_.fraction_bits) - 1, 0)
    return magnitude - (shift << format_.fraction_bits) << shift


def _round(numerator: int, denominator: int, format_: FloatFormat) -> int:
    """Return the bits of the value nearest to `numerator / denominator`, with ties to even."""
    numerator <<= -format_.min_exponent
    shift = max((numerator // denominator).bit_length() - format_.fraction_bits - 1, 0)
    denominator <<= shift
    significand, remainder = divmod(numerator, denominator)
    if (remainder << 1) + (significand & 1) > denominator:
        significand += 1
    return min((shift << format_.fraction_bits) + significand, format_.infinity)


def _parse_finite(unsigned: str, format_: FloatFormat, type_: str) -> int:
    is_hexadecimal = unsigned.startswith("0x")
    match = (_HEXADECIMAL if is_hexadecimal else _DECIMAL).fullmatch(unsigned)
    assert match
    digits = (match[1] + match[2]).lstrip("0")
    if not digits:
        return 0
    exponent = int(match[3] + match[4][:_MAX_EXPONENT_DIGITS]) if match[4] else 0
    if is_hexadecimal:
        base, significand = 2, int(digits, 16)
        exponent -= len(match[2]) << 2
        magnitude = exponent + significand.bit_length()
    else:
        exponent -= len(match[2])
        magnitude = exponent + len(digits)
        if len(digits) > _MAX_DECIMAL_DIGITS:
            sticky_digit = "1" if digits[_MAX_DECIMAL_DIGITS:].strip("0") else "0"
            digits = digits[:_MAX_DECIMAL_DIGITS] + sticky_digit
            exponent = magnitude - len(digits)
        base, significand = 10, _parse_decimal_integer(digits)
    if abs(magnitude) > _MAX_MAGNITUDE:
        bits = format_.infinity if magnitude > 0 else 0
    else:
        numerator = mul(significand, pow(base, max(exponent, 0)))
        bits = _round(numerator, pow(base, max(-exponent, 0)), format_)
    if bits in (0, format_.infinity):
        direction = "overflows" if bits else "underflows"
        raise FloatLiteralError(f"floating-point literal {direction} type {type_}")
    return bits


def _parse_decimal_integer(digits: str) -> int:
    value = 0
    for start in range(0, len(digits), _DIGITS_PER_CHUNK):
        chunk = digits[start : start + _DIGITS_PER_CHUNK]
        value = mul(value, pow(10, len(chunk))) + int(chunk)
    return value


def _parse_non_finite(unsigned: str, format_: FloatFormat) -> int:
    """Truncate a NaN's payload to fit. A signaling NaN with none gets the highest payload bit."""
    if unsigned == "inf":
        return format_.infinity
    quiet_bit = 1 << format_.fraction_bits - 1
    payload = int(unsigned.partition("(")[2][:-1] or "0", 16) & quiet_bit - 1
    if unsigned.startswith("snan"):
        return format_.infinity | (payload or quiet_bit >> 1)
    return format_.infinity | quiet_bit | payload


def _split_double_double(bits: int) -> int:
    """Return the `ppc_fp128` for `bits`: the nearest double, and in the high word the residual."""
    format_ = FLOAT_FORMATS["ppc_fp128"]
    leading = convert_to_double(bits, format_)
    magnitude = bits & format_.sign_bit - 1
    if magnitude > format_.infinity:
        return leading | 1 << _DOUBLE.fraction_bits - 1  # The conversion quiets a NaN.
    if magnitude == format_.infinity:
        return leading
    if leading & _DOUBLE.infinity == _DOUBLE.infinity:
        raise FloatLiteralError("floating-point literal overflows type ppc_fp128")
    residual = _count_ulps(magnitude, format_)
    residual -= _count_ulps(leading & _DOUBLE.sign_bit - 1, _DOUBLE)
    trailing = _round(abs(residual), 1 << -format_.min_exponent, _DOUBLE)
    if trailing and (residual < 0) != bool(bits & format_.sign_bit):
        trailing |= _DOUBLE.sign_bit
    return trailing << 64 | leading
