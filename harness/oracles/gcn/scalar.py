"""Scalar instructions, which execute once per wave: arithmetic, lane masks and branches."""

import operator
import re

from harness.oracles.gcn.wave import (
    EXEC,
    VCC,
    WORD_MASK,
    UnknownInstructionError,
    create_scalar_reader,
    create_scalar_writer,
)

END = "end of program"
PREDICATES = {
    "eq": operator.eq,
    "lg": operator.ne,
    "ne": operator.ne,
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
}
# These affect only scheduling or resource release.
_TIMING = re.compile(r"s_(nop|waitcnt\w*|delay_alu|clause|set_inst_prefetch_distance)")
_LOGIC = {
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "andn2": lambda a, b: a & ~b,
    "orn2": lambda a, b: a | ~b,
    "nand": lambda a, b: ~(a & b),
    "nor": lambda a, b: ~(a | b),
    "xnor": lambda a, b: ~(a ^ b),
    "not": operator.invert,
}
_LOGIC |= {"and_not1": _LOGIC["andn2"], "or_not1": _LOGIC["orn2"]}


def to_signed(value, bits=32):
    value &= 2**bits - 1
    return value - (value >> bits - 1 << bits)


def _add_nonzero_flag(value, bits=32):
    return value, value % 2**bits != 0


def _add_carry_flag(value):
    return value, not 0 <= value <= WORD_MASK


def _add_overflow_flag(value):
    return value, value != to_signed(value)


def _extract_bit_field(value, descriptor):
    return value >> (descriptor & 31) & 2 ** (descriptor >> 16 & 127) - 1


# From the operands and SCC to the result and the new SCC.
_ARITHMETIC = {
    "add_i32": lambda a, b, scc: _add_overflow_flag(to_signed(a) + to_signed(b)),
    "sub_i32": lambda a, b, scc: _add_overflow_flag(to_signed(a) - to_signed(b)),
    "add_u32": lambda a, b, scc: _add_carry_flag(a + b),
    "sub_u32": lambda a, b, scc: _add_carry_flag(a - b),
    "addc_u32": lambda a, b, scc: _add_carry_flag(a + b + scc),
    "subb_u32": lambda a, b, scc: _add_carry_flag(a - b - scc),
    "mul_i32": lambda a, b, scc: (a * b, scc),
    "mul_hi_u32": lambda a, b, scc: (a * b >> 32, scc),
    "lshl_b32": lambda a, b, scc: _add_nonzero_flag(a << (b & 31)),
    "lshr_b32": lambda a, b, scc: _add_nonzero_flag(a >> (b & 31)),
    "lshl_b64": lambda a, b, scc: _add_nonzero_flag(a << (b & 63), 64),
    "lshr_b64": lambda a, b, scc: _add_nonzero_flag(a >> (b & 63), 64),
    "ashr_i32": lambda a, b, scc: _add_nonzero_flag(to_signed(a) >> (b & 31)),
    "bfe_u32": lambda a, b, scc: _add_nonzero_flag(_extract_bit_field(a, b)),
    "sext_i32_i8": lambda a, scc: (to_signed(a, 8), scc),
    "brev_b32": lambda a, scc: (int(f"{a:032b}"[::-1], 2), scc),
    "min_u32": lambda a, b, scc: (min(a, b), a < b),
    "max_u32": lambda a, b, scc: (max(a, b), a > b),
    "min_i32": lambda a, b, scc: (min(a, b, key=to_signed), to_signed(a) < to_signed(b)),
    "max_i32": lambda a, b, scc: (max(a, b, key=to_signed), to_signed(a) > to_signed(b)),
    "mov_b32": lambda a, scc: (a, scc),
    "mov_b64": lambda a, scc: (a, scc),
    "cselect_b32": lambda a, b, scc: (a if scc else b, scc),
    "cselect_b64": lambda a, b, scc: (a if scc else b, scc),
}
_ARITHMETIC |= {
    f"lshl{shift}_add_u32": lambda a, b, scc, shift=shift: _add_carry_flag((a << shift) + b)
    for shift in (1, 2, 3, 4)
}


def decode_instruction(name, operands, lane_count):
    """Return a function that executes `name` on a wave, and returns a taken branch's label."""
    if _TIMING.fullmatch(name) or (name, *operands) == ("s_sendmsg", "sendmsg(MSG_DEALLOC_VGPRS)"):
        return lambda wave: None
    if name == "s_endpgm":
        return lambda wave: END
    if "branch" in name:
        return _decode_branch(name, operands[0], lane_count)
    name, operands = _expand_short_constant(name[2:], operands)
    base_name, bits = name.rpartition("_")[0], 64 if name.endswith("64") else 32
    if name in _ARITHMETIC:
        return _decode_arithmetic(_ARITHMETIC[name], operands, bits)
    if base_name in _LOGIC:
        return _decode_arithmetic(_wrap_with_scc(_LOGIC[base_name], bits), operands, bits)
    if base_name.removesuffix("_saveexec") in _LOGIC:
        return _decode_save_exec(_LOGIC[base_name.removesuffix("_saveexec")], *operands, bits)
    if name in ("bitset0_b32", "bitset1_b32"):
        change = _LOGIC["or" if "1" in base_name else "andn2"]
        return _decode_arithmetic(
            lambda a, b, scc: (change(a, 1 << (b & 31)), scc), operands[:1] + operands
        )
    if name in ("bitcmp0_b32", "bitcmp1_b32"):
        return _decode_compare(lambda a, b: a >> (b & 31) & 1 == int(base_name[-1]), operands, bits)
    if predicate := PREDICATES.get(base_name.removeprefix("cmp_")):
        if name.endswith("_i32"):
            return _decode_compare(
                lambda a, b: predicate(to_signed(a), to_signed(b)), operands, bits
            )
        if name.endswith(("_u32", "_u64")):
            return _decode_compare(predicate, operands, bits)
    raise UnknownInstructionError("instruction")


def _expand_short_constant(name, operands):
    """Return the general instruction that is equivalent to one with a 16-bit immediate."""
    if not re.match("(mov|add|mul|cmp)k_", name):
        return name, operands
    register, short = operands[0], int(operands[1], 0)
    value = str(to_signed(short, 16) if name.endswith("i32") else short)
    if name == "movk_i32":
        return "mov_b32", [register, value]
    return name.replace("k_", "_"), [register] * (1 if "cmp" in name else 2) + [value]


def _wrap_with_scc(logic, bits):
    ones = 2**bits - 1

    def compute(*operands_and_scc):
        result = logic(*operands_and_scc[:-1]) & ones
        return result, result != 0

    return compute


def _decode_arithmetic(function, operands, bits=32):
    write, ones = create_scalar_writer(operands[0], bits), 2**bits - 1
    first, *second = (create_scalar_reader(operand, bits) for operand in operands[1:])

    def run(wave):
        if second:
            result, wave.scc = function(first(wave), second[0](wave), wave.scc)
        else:
            result, wave.scc = function(first(wave), wave.scc)
        write(wave, result & ones)

    return run


def _decode_compare(predicate, operands, bits):
    left, right = (create_scalar_reader(operand, bits) for operand in operands)

    def run(wave):
        wave.scc = predicate(left(wave), right(wave))

    return run


def _decode_save_exec(logic, saved, source, bits):
    read, save = create_scalar_reader(source, bits), create_scalar_writer(saved, bits)
    write_exec = create_scalar_writer("exec", bits)

    def run(wave):
        old = wave.get_exec_mask()
        new = logic(read(wave), old) & wave.full_mask
        write_exec(wave, new)
        save(wave, old)
        wave.scc = new != 0

    return run


def _decode_branch(name, label, lane_count):
    if name == "s_branch":
        return lambda wave: label
    if not (match := re.fullmatch(r"s_cbranch_(scc|vcc|exec)(0|1|z|nz)", name)):
        raise UnknownInstructionError("instruction")
    if_set = match[2] in ("1", "nz")
    if match[1] == "scc":
        return lambda wave: label if wave.scc == if_set else None
    low = VCC if match[1] == "vcc" else EXEC
    high = low + (lane_count == 64)
    return lambda wave: label if bool(wave.s[low] | wave.s[high]) == if_set else None
