"""Launches the kernel of a linked gfx90a code object over a grid, from its disassembly."""

import re
import struct
import subprocess
import tempfile
from itertools import product
from math import prod
from pathlib import Path
from typing import NamedTuple

import numpy as np

from harness.drivers.tools import require_tool
from harness.oracles.gcn import scalar
from harness.oracles.gcn.kernel import decode_instruction, parse_instruction
from harness.oracles.gcn.memory import ARGUMENT_PADDING, AddressSpace, create_workgroup_memory
from harness.oracles.gcn.wave import (
    EXEC,
    WORD_MASK,
    ExecutionError,
    Wave,
    create_scalar_writer,
)

_LANE_COUNT = 64
_MAX_INSTRUCTIONS = 500_000
_STATEMENT = re.compile(r"^(?:<(\w+)>:|\t(\S.*?)\s*// (\w+):)", re.MULTILINE)
_USER_SGPRS = {"private_segment_buffer": 4, "dispatch_ptr": 2, "queue_ptr": 2}
_USER_SGPRS |= {"kernarg_segment_ptr": 2, "dispatch_id": 2, "flat_scratch_init": 2}
"""The words of each optional input, in the order of the registers and of their enable bits."""
_GROUP_ID_BITS = (7, 8, 9)
_CACHE_CONTROLS = ("buffer_wbl2", "buffer_invl2", "buffer_wbinvl1_vol")
_BARRIER = "<barrier>"


class _Descriptor(NamedTuple):
    """Fields of a kernel descriptor."""

    workgroup_memory_size: int
    argument_size: int
    program_resources: int
    """COMPUTE_PGM_RSRC2."""
    code_properties: int


def _disassemble(binary):
    with tempfile.TemporaryDirectory() as directory:
        (path := Path(directory, "kernel.hsaco")).write_bytes(binary)
        command = [require_tool("llvm-objdump-22"), "-d", "-t", "--symbolize-operands", path]
        return subprocess.check_output([*command, "--no-leading-addr"], text=True)


def _load_segments(binary):
    """Return the image of the ELF file `binary`, as a loader maps it at address 0."""
    (table,), (entry_size, count) = (
        struct.unpack_from("<Q", binary, 32),
        struct.unpack_from("<2H", binary, 54),
    )
    image = bytearray()
    for index in range(count):
        kind, _, offset, address, _, size = struct.unpack_from(
            "<2I4Q", binary, table + index * entry_size
        )
        if kind == 1:
            image = image.ljust(address, b"\0") + binary[offset : offset + size]
    return image


def _decode(line, address):
    line = re.sub(r"lit\((\w+)\)", r"\1", line)  # A literal that could have been inline.
    name, operands, _ = parse_instruction(line)
    if name == "s_getpc_b64":
        return lambda wave: create_scalar_writer(operands[0], 64)(wave, address + 4)
    if name == "s_trap":
        return _raise_trap
    if name == "s_barrier" or name in _CACHE_CONTROLS:
        return lambda wave: _BARRIER if name == "s_barrier" else None
    return decode_instruction(line, _LANE_COUNT)


def _raise_trap(wave):
    raise ExecutionError("the wave trapped")


class CodeObject:
    """The machine code of `kernel`, a `Kernel` for gfx90a. Raises `UnknownInstructionError`."""

    def __init__(self, kernel):
        self._kernel = kernel
        code, self._image = _disassemble(kernel.binary), _load_segments(kernel.binary)
        address = int(re.search(r"(?m)^(\w+) .*\.kd$", code)[1], 16)
        self._descriptor = _Descriptor(*struct.unpack_from("<I4xI40xIH", self._image, address))
        self._instructions, self._labels = [], {}
        for label, line, address in _STATEMENT.findall(code):
            if label:
                self._labels[label] = len(self._instructions)
            else:
                self._instructions.append(_decode(line, int(address, 16)))

    @np.errstate(all="ignore")
    def launch(self, thread_count, *arguments):
        """Run `thread_count` threads, a tuple, on `arguments`: arrays and NumPy scalars."""
        memory = AddressSpace()
        memory.add_region(self._image.copy())
        segment = bytearray(self._descriptor.argument_size) + ARGUMENT_PADDING
        for argument, value in zip(self._kernel.arguments, arguments, strict=True):
            if isinstance(value, np.ndarray):
                value = np.uint64(memory.add_region(value.reshape(-1).view(np.uint8)))
            segment[argument.offset : argument.offset + argument.size] = value.tobytes()
        counts, sizes = (*thread_count, 1, 1)[:3], self._kernel.workgroup_size
        packet = bytearray(struct.pack("<4x3H2x3I40x", *sizes, *counts))
        inputs = {"dispatch_ptr": memory.add_region(packet)}
        inputs["kernarg_segment_ptr"] = memory.add_region(segment)
        for starts in product(*map(range, [0] * 3, counts, sizes)):
            self._run_group(memory, inputs, starts, np.minimum(sizes, np.subtract(counts, starts)))

    def _run_group(self, memory, inputs, starts, shape):
        """Run the waves of a workgroup of `shape` in turn, from one barrier to the next."""
        workgroup_memory = create_workgroup_memory(self._descriptor.workgroup_memory_size)
        words = [
            inputs.get(name, 0) >> 32 * index & WORD_MASK
            for bit, (name, word_count) in enumerate(_USER_SGPRS.items())
            for index in range(word_count * (self._descriptor.code_properties >> bit & 1))
        ]
        for bit, start, size in zip(
            _GROUP_ID_BITS, starts, self._kernel.workgroup_size, strict=True
        ):
            words += [start // size] * (self._descriptor.program_resources >> bit & 1)
        waves = []
        for first in range(0, prod(shape), _LANE_COUNT):
            wave = Wave(_LANE_COUNT, first, memory, workgroup_memory)
            wave.s[: len(words)] = words
            mask = 2 ** min(_LANE_COUNT, int(prod(shape)) - first) - 1
            wave.s[EXEC], wave.s[EXEC + 1] = mask & WORD_MASK, mask >> 32
            row, x = divmod(first + np.arange(_LANE_COUNT), shape[0])
            wave.v[0] = (x | row % shape[1] << 10 | row // shape[1] << 20).astype(np.uint32)
            waves.append(self._run_wave(wave))
        while waves:
            waves = [each for each in waves if next(each, False)]

    def _run_wave(self, wave):
        """Yield True at each barrier."""
        program_counter = self._labels[self._kernel.entry_point]
        for _ in range(_MAX_INSTRUCTIONS):
            label = self._instructions[program_counter](wave)
            if label is scalar.END:
                return
            if label is _BARRIER:
                yield True
            program_counter = self._labels.get(label, program_counter + 1)
        raise ExecutionError(f"the wave has not terminated after {_MAX_INSTRUCTIONS} instructions")
