"""Vector instructions on 32-bit floats, with round-to-nearest and denormals.

A reciprocal, a square root and a logarithm are correctly rounded here, though a GPU's may differ in
the last bit. A NaN's payload is the CPU's.
"""

import operator
import re

import numpy as np

from harness.oracles.gcn.wave import (
    UnknownInstructionError,
    create_vector_reader,
    get_register_index,
    parse_register,
)

_SIGN_BIT = np.uint32(1 << 31)


def _lift(function):
    """Return `function` of floats as a function of their bits."""

    def compute(*operands):
        result = function(*(operand.view(np.float32) for operand in operands))
        return result.astype(np.float32).view(np.uint32)

    return compute


def _convert_to_integer(integer_type):
    limits = np.iinfo(integer_type)

    def convert(bits):
        values = np.nan_to_num(bits.view(np.float32).astype(np.float64))
        return np.clip(values, limits.min, limits.max).astype(integer_type).view(np.uint32)

    return convert


def _convert_from_integer(values):
    return values.astype(np.float32).view(np.uint32)


_FUNCTIONS = {
    "add": operator.add,
    "sub": operator.sub,
    "subrev": lambda a, b: b - a,
    "mul": operator.mul,
    "min": np.fmin,
    "max": np.fmax,
    "min3": lambda a, b, c: np.fmin(np.fmin(a, b), c),
    "max3": lambda a, b, c: np.fmax(np.fmax(a, b), c),
    "minmax": lambda a, b, c: np.fmax(np.fmin(a, b), c),
    "maxmin": lambda a, b, c: np.fmin(np.fmax(a, b), c),
    "rcp": np.reciprocal,
    "rcp_iflag": np.reciprocal,
    "sqrt": np.sqrt,
    "log": lambda a: np.log2(a.astype(np.float64)),
}
ARITHMETIC = {f"{name}_f32": _lift(function) for name, function in _FUNCTIONS.items()}
ARITHMETIC |= {
    "cvt_f32_u32": _convert_from_integer,
    "cvt_f32_i32": lambda a: _convert_from_integer(a.view(np.int32)),
    "cvt_f32_ubyte0": lambda a: _convert_from_integer(a & 0xFF),
    "cvt_u32_f32": _convert_to_integer(np.uint32),
    "cvt_i32_f32": _convert_to_integer(np.int32),
}

PREDICATES = {name: getattr(operator, name) for name in ("eq", "lt", "le", "gt", "ge")}
PREDICATES["lg"] = lambda a, b: (a < b) | (a > b)
PREDICATES |= {
    f"n{name}": lambda a, b, ordered=ordered: ~ordered(a, b) for name, ordered in PREDICATES.items()
}


def create_source_reader(operand):
    """Return a function that reads `operand`, which may be written `-v1`, `|v1|` or `-|v1|`."""
    match = re.fullmatch(r"(-?)(\|?)([sv][^|]+)\2", operand)
    if not match or not (match[1] or match[2]):
        return create_vector_reader(operand)
    read = create_vector_reader(match[3])
    kept_bits = ~_SIGN_BIT if match[2] else ~np.uint32(0)
    flipped_bits = _SIGN_BIT if match[1] else np.uint32(0)
    return lambda wave: read(wave) & kept_bits ^ flipped_bits


def decode_packed(name, operands, modifiers):
    """Return a function that executes `name`, such as "add_f32", on pairs of registers."""
    defaults = {"op_sel": "0,0", "op_sel_hi": "1,1", "neg_lo": "0,0", "neg_hi": "0,0"}
    if modifiers.keys() - defaults.keys():
        raise UnknownInstructionError("modifier")
    bits = {
        key: list(map(int, re.findall(r"\d", text))) for key, text in (defaults | modifiers).items()
    }
    target, function = get_register_index(operands[0], "v"), ARITHMETIC[name]
    low_readers, high_readers = (
        list(map(_create_element_reader, operands[1:], bits[selector], bits[negation]))
        for selector, negation in (("op_sel", "neg_lo"), ("op_sel_hi", "neg_hi"))
    )

    def run(wave):
        high = function(*(read(wave) for read in high_readers))
        wave.write(target, function(*(read(wave) for read in low_readers)))
        wave.write(target + 1, high)

    return run


def _create_element_reader(operand, element_index, is_negated):
    """Return a reader of one register of the pair `operand`. A constant's high element is 0."""
    if parsed := parse_register(operand):
        read = create_vector_reader(f"{parsed[0]}{parsed[1] + element_index}")
    else:
        read = create_vector_reader("0" if element_index else operand)
    return (lambda wave: read(wave) ^ _SIGN_BIT) if is_negated else read
