"""Vector instructions, which compute a value in each active lane."""

import operator
import re

import numpy as np

from harness.oracles.gcn import floats
from harness.oracles.gcn.scalar import PREDICATES
from harness.oracles.gcn.wave import (
    UnknownInstructionError,
    create_scalar_reader,
    create_scalar_writer,
    create_vector_reader,
    get_register_index,
    pack_mask,
    unpack_mask,
)

_GFX90A_NAMES = {"add_co_ci_u32": "addc_co_u32", "sub_co_ci_u32": "subb_co_u32"}
_GFX90A_NAMES["subrev_co_ci_u32"] = "subbrev_co_u32"
# Of an SDWA operand: the shift and the mask that select it.
_SDWA_SELECTORS = {f"BYTE_{n}": (8 * n, 0xFF) for n in range(4)}
_SDWA_SELECTORS |= {"WORD_0": (0, 0xFFFF), "WORD_1": (16, 0xFFFF), "DWORD": (0, 0xFFFFFFFF)}
# gfx1100 may keep a bool in half a register: v1.l or v1.h.
_HALF_REGISTER_OPCODES = {
    f"{name}_b16": f"{name}_b32" for name in ("mov", "cndmask", "and", "or", "xor")
}
_HALF_REGISTER_OPCODES |= {f"{name}_u16": f"{name}_u32" for name in ("add", "sub", "subrev")}
_HALF_REGISTER_OPCODES |= {"mul_lo_u16": "mul_lo_u32", "min_u16": "min_u32"}
_HALF_REGISTER_OPCODES |= {name: name for name in ("lshlrev_b16", "lshrrev_b16")}
_COMPARED_TYPES = {
    "i32": np.int32,
    "u32": np.uint32,
    "f32": np.float32,
    "i64": np.int64,
    "u64": np.uint64,
    "i16": np.int16,
    "u16": np.uint16,
}
_SDWA_DEFAULTS = {"dst_sel": "DWORD", "dst_unused": "UNUSED_PAD"}


def _to_signed(values):
    return values.view(np.int32)


def _widen(values):
    return values.astype(np.uint64)


def _truncate(values):
    return values.astype(np.uint32)


def _shift_left(values, amounts):
    return values << (amounts & 31)


def _multiply_u24(a, b):
    return (a & 0xFFFFFF) * (b & 0xFFFFFF)


def _multiply_i24(a, b):
    return _truncate((_to_signed(a << 8) >> 8) * (_to_signed(b << 8) >> 8))


def _extract_signed_field(values, offsets, widths):
    fields = _truncate(_to_signed(values) >> _to_signed(offsets & 31)) & _shift_left(1, widths) - 1
    sign_bits = _shift_left(1, widths) >> 1
    return (fields ^ sign_bits) - sign_bits


def _map_lanes(function, values):
    return np.array([function(value) for value in values.tolist()], np.uint32)


def _reverse_bits(values):
    return _truncate(np.array([int(f"{value:032b}"[::-1], 2) for value in values.tolist()]))


_ARITHMETIC = {
    "mov_b32": lambda a: a,
    "accvgpr_mov_b32": lambda a: a,
    "accvgpr_read_b32": lambda a: a,
    "accvgpr_write_b32": lambda a: a,
    "not_b32": operator.invert,
    "bfrev_b32": _reverse_bits,
    "and_b32": operator.and_,
    "or_b32": operator.or_,
    "xor_b32": operator.xor,
    "xnor_b32": lambda a, b: ~(a ^ b),
    "add_u32": operator.add,
    "sub_u32": operator.sub,
    "subrev_u32": lambda a, b: b - a,
    "mul_lo_u32": operator.mul,
    "mul_hi_u32": lambda a, b: _truncate(_widen(a) * b >> 32),
    "mul_u32_u24": _multiply_u24,
    "mul_i32_i24": _multiply_i24,
    "mad_u32_u24": lambda a, b, c: _multiply_u24(a, b) + c,
    "mad_i32_i24": lambda a, b, c: _multiply_i24(a, b) + c,
    "min_u32": np.minimum,
    "max_u32": np.maximum,
    "min3_u32": lambda a, b, c: np.minimum(np.minimum(a, b), c),
    "max3_u32": lambda a, b, c: np.maximum(np.maximum(a, b), c),
    "min_i32": lambda a, b: _truncate(np.minimum(_to_signed(a), _to_signed(b))),
    "max_i32": lambda a, b: _truncate(np.maximum(_to_signed(a), _to_signed(b))),
    "lshlrev_b32": lambda a, b: _shift_left(b, a),
    "lshrrev_b32": lambda a, b: b >> (a & 31),
    "ashrrev_i32": lambda a, b: _truncate(_to_signed(b) >> _to_signed(a & 31)),
    "alignbit_b32": lambda a, b, c: _truncate((_widen(a) << 32 | b) >> (c & 31)),
    "bfe_u32": lambda a, b, c: a >> (b & 31) & _shift_left(1, c) - 1,
    "bfe_i32": _extract_signed_field,
    "lshlrev_b16": lambda a, b: b << (a & 15),
    "lshrrev_b16": lambda a, b: b >> (a & 15),
    "bcnt_u32_b32": lambda a, b: _map_lanes(int.bit_count, a) + b,
    "ffbh_u32": lambda a: _map_lanes(lambda n: 32 - n.bit_length() if n else 2**32 - 1, a),
    "bfi_b32": lambda a, b, c: a & b | ~a & c,
    "add3_u32": lambda a, b, c: a + b + c,
    "or3_b32": lambda a, b, c: a | b | c,
    "xor3_b32": lambda a, b, c: a ^ b ^ c,
    "and_or_b32": lambda a, b, c: a & b | c,
    "xad_u32": lambda a, b, c: (a ^ b) + c,
    "lshl_add_u32": lambda a, b, c: _shift_left(a, b) + c,
    "lshl_or_b32": lambda a, b, c: _shift_left(a, b) | c,
    "add_lshl_u32": lambda a, b, c: _shift_left(a + b, c),
    **floats.ARITHMETIC,
}
# Computed in 64 bits, so that the high half has the carry or borrow.
_CARRY_ARITHMETIC = {
    "add_co_u32": lambda a, b, carry: a + b,
    "sub_co_u32": lambda a, b, carry: a - b,
    "subrev_co_u32": lambda a, b, carry: b - a,
    "addc_co_u32": lambda a, b, carry: a + b + carry,
    "subb_co_u32": lambda a, b, carry: a - b - carry,
    "subbrev_co_u32": lambda a, b, carry: b - a - carry,
}


def decode_instruction(name, operands, modifiers, lane_count):
    """Return a function that executes the vector instruction `name` on a wave."""
    name = _normalize_opcode(name)
    if match := re.fullmatch(r"cmp(x?)_([a-z]+)_([iuf]32|[iu]16|[iu]64)", name):
        return _decode_compare(*match.groups(), operands, modifiers, lane_count)
    if name == "pk_mov_b32":
        return _decode_packed_move(*operands, modifiers)
    if name in ("pk_add_f32", "pk_mul_f32"):
        return floats.decode_packed(name.removeprefix("pk_"), operands, modifiers)
    if name in _ARITHMETIC or name == "cndmask_b32" or name in _HALF_REGISTER_OPCODES:
        target, compute = _decode_value(name, operands, modifiers, lane_count)
        return lambda wave: wave.write(target, compute(wave))
    if modifiers:
        raise UnknownInstructionError("modifier")
    if name in _CARRY_ARITHMETIC:
        return _decode_carry(_CARRY_ARITHMETIC[name], lane_count, *operands)
    if name == "mad_u64_u32":
        return _decode_multiply_add(lane_count, *operands)
    if name in ("lshlrev_b64", "lshrrev_b64"):
        return _decode_pair_shift(operator.lshift if name[3] == "l" else operator.rshift, *operands)
    if name == "ashrrev_i64":
        return _decode_pair_shift(
            lambda values, amounts: (values.view(np.int64) >> amounts).view(np.uint64), *operands
        )
    if name == "swap_b32":
        return decode_dual(("v_mov_b32", operands), ("v_mov_b32", operands[::-1]), lane_count)
    if name in ("readlane_b32", "readfirstlane_b32"):
        return _decode_read_lane(*operands)
    if name == "writelane_b32":
        return _decode_write_lane(*operands)
    raise UnknownInstructionError("instruction")


def decode_dual(first, second, lane_count):
    """Return a function for a dual issue. `first` and `second` both read before either writes."""
    (x, compute_x), (y, compute_y) = (
        _decode_value(_normalize_opcode(name), operands, {}, lane_count)
        for name, operands in (first, second)
    )

    def run(wave):
        values = compute_y(wave)
        wave.write(x, compute_x(wave))
        wave.write(y, values)

    return run


def _normalize_opcode(name):
    """Return the gfx90a name of the opcode `name`, without its encoding suffix."""
    name = re.sub(r"^v_(dual_)?|_nc(?=_)|_(e32|e64|sdwa)$", "", name)
    return _GFX90A_NAMES.get(name, name)


def _parse_half_register(operand):
    """Return the register or constant of `operand`, and the bit offset of the selected half."""
    return re.sub(r"\.[lh]$", "", operand), 16 * operand.endswith(".h")


def _decode_sources(operands, modifiers, halves=False):
    if halves:
        readers = [
            _select_bits(create_vector_reader(full_register), shift, 0xFFFFFFFF)
            for full_register, shift in map(_parse_half_register, operands)
        ]
    else:
        readers = list(map(floats.create_source_reader, operands))
    for key, value in modifiers.items():
        if key in ("src0_sel", "src1_sel"):
            readers[int(key[3])] = _select_bits(readers[int(key[3])], *_SDWA_SELECTORS[value])
        elif key not in _SDWA_DEFAULTS or _SDWA_DEFAULTS[key] != value:
            raise UnknownInstructionError("modifier")
    return [_select_bits(read, 0, 0xFFFF) for read in readers] if halves else readers


def _select_bits(read, shift, mask):
    return lambda wave: read(wave) >> shift & mask


def _decode_value(name, operands, modifiers, lane_count):
    """Return an instruction's destination register, and a function that computes its new values."""
    if name not in _HALF_REGISTER_OPCODES:
        return get_register_index(operands[0], "v"), _decode_operation(
            name, operands[1:], modifiers, lane_count
        )
    full_register, shift = _parse_half_register(operands[0])
    target, preserved_bits = get_register_index(full_register, "v"), 0xFFFF << 16 - shift
    if full_register == operands[0]:
        preserved_bits = 0  # gfx90a's 16-bit arithmetic clears the high half.
    compute = _decode_operation(
        _HALF_REGISTER_OPCODES[name], operands[1:], modifiers, lane_count, halves=True
    )
    return target, lambda wave: wave.v[target] & preserved_bits | (compute(wave) & 0xFFFF) << shift


def _decode_operation(name, sources, modifiers, lane_count, halves=False):
    if name == "cndmask_b32":
        if_false, if_true = _decode_sources(sources[:2], modifiers, halves)
        mask = create_scalar_reader([*sources, "vcc"][2], lane_count)
        return lambda wave: np.where(
            unpack_mask(mask(wave), lane_count), if_true(wave), if_false(wave)
        )
    if name not in _ARITHMETIC:
        raise UnknownInstructionError("instruction")
    function = _ARITHMETIC[name]
    match _decode_sources(sources, modifiers, halves):
        case [a]:
            return lambda wave: function(a(wave))
        case [a, b]:
            return lambda wave: function(a(wave), b(wave))
        case [a, b, c]:
            return lambda wave: function(a(wave), b(wave), c(wave))
    raise UnknownInstructionError("operands")


def _decode_compare(to_exec, predicate, kind, operands, modifiers, lane_count):
    """Decode a compare.

    An inactive lane's bit becomes 0. `cmpx` writes only EXEC, as on gfx10 and later.
    """
    predicates = floats.PREDICATES if kind == "f32" else PREDICATES
    if predicate not in predicates or len(operands) != (2 if to_exec else 3):
        raise UnknownInstructionError("instruction")
    compare, view = predicates[predicate], _COMPARED_TYPES[kind]
    write = create_scalar_writer("exec" if to_exec else operands[0], lane_count)
    a, b = _decode_sources(operands[-2:], modifiers, halves=kind.endswith("16"))
    if kind.endswith("64"):
        a, b = [create_vector_reader(operand, 64) for operand in operands[-2:]]
    convert = np.ndarray.astype if kind.endswith("16") else np.ndarray.view

    def run(wave):
        results = compare(convert(a(wave), view), convert(b(wave), view))
        write(wave, pack_mask(results) & wave.get_exec_mask())

    return run


def _decode_carry(function, lane_count, target, carry_out, left, right, carry_in="0"):
    target, write = get_register_index(target, "v"), create_scalar_writer(carry_out, lane_count)
    a, b, carry = (
        create_vector_reader(left),
        create_vector_reader(right),
        create_scalar_reader(carry_in, lane_count),
    )

    def run(wave):
        result = function(_widen(a(wave)), _widen(b(wave)), unpack_mask(carry(wave), lane_count))
        wave.write(target, _truncate(result))
        write(wave, pack_mask(result >> 32 != 0) & wave.get_exec_mask())

    return run


def _decode_multiply_add(lane_count, target, carry_out, left, right, addend):
    target, write = get_register_index(target, "v"), create_scalar_writer(carry_out, lane_count)
    a, b, c = (
        create_vector_reader(left),
        create_vector_reader(right),
        create_vector_reader(addend, 64),
    )

    def run(wave):
        product = _widen(a(wave)) * b(wave)
        result = product + c(wave)
        _write_pair(wave, target, result)
        write(wave, pack_mask(result < product) & wave.get_exec_mask())

    return run


def _decode_pair_shift(shift, target, amount, source):
    target, amount, read = (
        get_register_index(target, "v"),
        create_vector_reader(amount),
        create_vector_reader(source, 64),
    )
    return lambda wave: _write_pair(wave, target, shift(read(wave), amount(wave) & 63))


def _write_pair(wave, target, values):
    wave.write(target, _truncate(values))
    wave.write(target + 1, _truncate(values >> 32))


def _decode_packed_move(target, first, second, modifiers):
    """Decode a move in which each half of `target` gets the source half that `op_sel` selects."""
    if modifiers.keys() - {"op_sel"}:
        raise UnknownInstructionError("modifier")
    target, readers = (
        get_register_index(target, "v"),
        (create_vector_reader(first, 64), create_vector_reader(second, 64)),
    )
    shifts = [32 * int(half) for half in re.findall(r"\d", modifiers.get("op_sel", "[0,0]"))]

    def run(wave):
        low, high = (read(wave) >> shift for read, shift in zip(readers, shifts, strict=True))
        wave.write(target, _truncate(low))
        wave.write(target + 1, _truncate(high))

    return run


def _decode_read_lane(target, source, lane=None):
    """Decode a read of `lane`, by default the first active lane, or lane 0 if none is active."""
    write, read = create_scalar_writer(target), create_vector_reader(source)
    read_lane_index = create_scalar_reader(lane) if lane else _find_first_active_lane
    return lambda wave: write(wave, int(read(wave)[read_lane_index(wave) % wave.lanes]))


def _find_first_active_lane(wave):
    mask = wave.get_exec_mask() or 1
    return (mask & -mask).bit_length() - 1


def _decode_write_lane(target, source, lane):
    """Decode a write to `lane`, which ignores EXEC."""
    target, read, read_lane_index = (
        get_register_index(target, "v"),
        create_scalar_reader(source),
        create_scalar_reader(lane),
    )

    def run(wave):
        wave.v[target] = values = wave.v[target].copy()
        values[read_lane_index(wave) % wave.lanes] = read(wave)

    return run
