"""A wave's registers and memory, and the readers and writers of operands.

A scalar register is an unsigned `int`. A vector register is a numpy array with an unsigned 32-bit
element per lane, and is never mutated. A lane mask is an `int` with one bit per lane.
"""

import functools
import re
import struct

import numpy as np

WORD_MASK = 2**32 - 1
VCC, EXEC = 106, 126
_NULL, _M0 = 124, 108
_NAMED = {
    "vcc": (VCC, 2),
    "vcc_lo": (VCC, 1),
    "vcc_hi": (VCC + 1, 1),
    "exec": (EXEC, 2),
    "exec_lo": (EXEC, 1),
    "exec_hi": (EXEC + 1, 1),
    "m0": (_M0, 1),
}
_REGISTER = re.compile(r"([sva])(?:(\d+)|\[(\d+):(\d+)\])")
_ACCUMULATORS = 256  # gfx90a's a0 is stored as v256.


class ExecutionError(Exception):
    """A run-time error in the kernel under test."""


class UnknownInstructionError(Exception):
    """An instruction that the interpreter does not support.

    It does not imply a bug in the kernel.
    """


class Wave:
    """The machine state.

    Registers start with random values, so that an uninitialized read is detected.
    """

    def __init__(self, lane_count, seed, global_memory, workgroup_memory):
        scalars, vectors = _generate_initial_registers(lane_count, seed)
        self.s, self.v, self.scc = list(scalars), list(vectors), bool(scalars[0] & 1)
        self.lanes, self.full_mask = lane_count, 2**lane_count - 1
        self.s[EXEC], self.s[EXEC + 1] = WORD_MASK, self.full_mask >> 32
        self.global_memory, self.workgroup_memory = global_memory, workgroup_memory
        self.stores = []  # For each store, which lanes were active and their values.

    def get_exec_mask(self):
        return self.s[EXEC] | self.s[EXEC + 1] << 32

    def write(self, register_index, values):
        """Write `values` to the active lanes of one VGPR."""
        if (mask := self.get_exec_mask()) != self.full_mask:
            values = np.where(unpack_mask(mask, self.lanes), values, self.v[register_index])
        self.v[register_index] = values


@functools.lru_cache(16)
def _generate_initial_registers(lane_count, seed):
    words = np.random.default_rng(seed).integers(2**32, size=(640, lane_count), dtype=np.uint32)
    return words[512:, 0].tolist(), list(words[:512])


@functools.lru_cache(4096)
def unpack_mask(mask, lane_count):
    """Return the lane mask `mask` as an array of bools."""
    octets = np.frombuffer(mask.to_bytes(8, "little"), np.uint8)
    return np.unpackbits(octets, count=lane_count, bitorder="little").view(bool)


def pack_mask(bools):
    return int.from_bytes(np.packbits(bools, bitorder="little").tobytes(), "little")


@functools.lru_cache(4096)
def broadcast(value, lane_count):
    return np.full(lane_count, value, np.uint32)


@functools.cache
def parse_register(operand):
    """Return ("s" or "v", first register, register count), or None for another `operand`."""
    if operand in _NAMED:
        return "s", *_NAMED[operand]
    if not (match := _REGISTER.fullmatch(operand)):
        return None
    bank, first, last = match[1], int(match[2] or match[3]), int(match[2] or match[4])
    start = first + _ACCUMULATORS * (bank == "a")
    return "s" if bank == "s" else "v", start, last - first + 1


def get_register_index(operand, bank):
    """Return the first register of `operand`, which must be in `bank`."""
    if operand == "null" and bank == "s":
        return _NULL
    parsed = parse_register(operand)
    if not parsed or parsed[0] != bank:
        raise UnknownInstructionError(f"operand {operand}")
    return parsed[1]


def parse_constant(operand, bits=32):
    if operand == "null":
        return 0
    if re.fullmatch(r"-?(\d+|0x[0-9a-f]+)", operand):
        return int(operand, 0) % 2**bits
    if re.fullmatch(r"-?\d\.\d+", operand):  # An integer whose bits are an inline float's.
        return int.from_bytes(struct.pack("<f" if bits == 32 else "<d", float(operand)), "little")
    raise UnknownInstructionError(f"operand {operand}")


# Each of these returns a function of the wave, created once when an instruction is decoded.


@functools.lru_cache(4096)
def create_scalar_reader(operand, bits=32):
    if not parse_register(operand):
        value = parse_constant(operand, bits)
        return lambda wave: value
    low = get_register_index(operand, "s")
    if bits == 32:
        return lambda wave: wave.s[low]
    return lambda wave: wave.s[low] | wave.s[low + 1] << 32


@functools.cache
def create_scalar_writer(operand, bits=32):
    low = get_register_index(operand, "s")

    def write_one(wave, value):
        wave.s[low] = value

    def write_two(wave, value):
        wave.s[low], wave.s[low + 1] = value & WORD_MASK, value >> 32

    return write_one if bits == 32 else write_two


@functools.lru_cache(4096)
def create_vector_reader(operand, bits=32):
    """Return a function that reads `operand` from a wave. A scalar or a constant is broadcast."""
    bank, low, _ = parse_register(operand) or (None, None, None)
    if bank != "v":
        read = create_scalar_reader(operand, bits)
        if bits == 32:
            return lambda wave: broadcast(read(wave), wave.lanes)
        return lambda wave: np.full(wave.lanes, read(wave), np.uint64)
    if bits == 32:
        return lambda wave: wave.v[low]
    return lambda wave: wave.v[low + 1].astype(np.uint64) << 32 | wave.v[low]
