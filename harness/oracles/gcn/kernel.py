"""Finds the kernels in assembly text, decodes each once, and executes it."""

import functools
import re
from typing import NamedTuple

import numpy as np

from harness.oracles.gcn import memory, scalar, vector
from harness.oracles.gcn.memory import ARGUMENT_PADDING, AddressSpace, create_workgroup_memory
from harness.oracles.gcn.wave import (
    WORD_MASK,
    ExecutionError,
    UnknownInstructionError,
    Wave,
)

BUFFER_ADDRESS = 0x7000_FFFF_FFC0  # An address in it needs a carry into its high half.
_ARGUMENTS_ADDRESS = 0x5000_0000_1000
_WORKGROUP_BYTES_PER_LANE = 64
_KERNEL = re.compile(
    r"^\t\.type\t(\S+),@function\n(.*?)^\t\.amdhsa_kernel \1\n(.*?)^\t\.end_amdhsa_kernel",
    re.MULTILINE | re.DOTALL,
)
_STATEMENT = re.compile(r"^(?:(\.L\w+):|\t([a-z][^;\n]*))", re.MULTILINE)
# The sizes, in words, of the optional SGPR inputs that precede the kernel argument pointer.
_PRELOADED_SGPRS = {"private_segment_buffer": 4, "dispatch_ptr": 2, "queue_ptr": 2}
# These have no effect in a workgroup of one wave, whose instructions complete immediately.
_SYNCHRONIZATION = ("s_barrier", "buffer_gl0_inv")


class Run(NamedTuple):
    stores: list  # For each lane, the values that it stored, in order.
    memory: list  # The final words of the buffer.
    issued: int  # The dynamic instruction count. A wait and a dual issue count as one each.


def load_kernels(assembly):
    """Map each kernel's name to its `Kernel`."""
    return {name: Kernel(code, descriptor) for name, code, descriptor in _KERNEL.findall(assembly)}


class Kernel:
    """A kernel whose arguments are a pointer to the buffer and then any number of i32."""

    def __init__(self, code, descriptor):
        self.code = code
        settings = dict(re.findall(r"\.amdhsa_(\w+) (\d+)\n", descriptor))
        self.lanes = 32 if settings.get("wavefront_size32") == "1" else 64
        self.arguments_register = sum(
            words
            for name, words in _PRELOADED_SGPRS.items()
            if settings.get(f"user_sgpr_{name}") == "1"
        )
        self.instructions, self.labels = [], {}
        for label, line in _STATEMENT.findall(code):
            if label:
                self.labels[label] = len(self.instructions)
            else:
                self.instructions.append(decode_instruction(line.rstrip(), self.lanes))
        self.instructions.append(_raise_past_end)

    @np.errstate(all="ignore")
    def run(self, *arguments, seed=0, limit=500_000, memory=None):
        """Run the first wave of a launch, for at most `limit` instructions.

        `seed` sets its initial registers. `memory` lists the buffer's initial words, by default a
        zero for each lane.
        """
        buffer = np.array([0] * self.lanes if memory is None else memory, np.uint32)
        words = [value & WORD_MASK for value in (BUFFER_ADDRESS, BUFFER_ADDRESS >> 32, *arguments)]
        global_memory = AddressSpace()
        global_memory.add_region(buffer, BUFFER_ADDRESS)
        segment = bytearray(np.array(words, np.uint32).tobytes() + ARGUMENT_PADDING)
        global_memory.add_region(segment, _ARGUMENTS_ADDRESS)
        workgroup_memory = create_workgroup_memory(_WORKGROUP_BYTES_PER_LANE * self.lanes)
        wave = Wave(self.lanes, seed, global_memory, workgroup_memory)
        wave.s[self.arguments_register] = _ARGUMENTS_ADDRESS & WORD_MASK
        wave.s[self.arguments_register + 1] = _ARGUMENTS_ADDRESS >> 32
        wave.v[0] = np.arange(self.lanes, dtype=np.uint32)
        steps, labels, program_counter = self.instructions, self.labels, 0
        for issued in range(1, limit + 1):
            label = steps[program_counter](wave)
            if label is None:
                program_counter += 1
            elif label is scalar.END:
                return Run(_group_stores_by_lane(wave), buffer.tolist(), issued)
            else:
                program_counter = labels[label]
        raise ExecutionError(f"the wave has not terminated after {limit} instructions")


def _raise_past_end(wave):
    raise ExecutionError("the wave ran past its last instruction")


def _group_stores_by_lane(wave):
    active = np.array([active for active, _ in wave.stores], bool).reshape(-1, wave.lanes).T
    values = np.array([values for _, values in wave.stores]).reshape(-1, wave.lanes).T
    return [values[lane][active[lane]].tolist() for lane in range(wave.lanes)]


@functools.lru_cache(1 << 16)
def decode_instruction(line, lane_count):
    try:
        if " :: " in line:
            first, second = map(parse_instruction, line.split(" :: "))
            return vector.decode_dual(first[:2], second[:2], lane_count)
        name, operands, modifiers = parse_instruction(line)
        if name in _SYNCHRONIZATION:
            return lambda wave: None
        if name.startswith(("s_load_", "global_", "ds_")):
            return memory.decode_instruction(name, operands, modifiers)
        if name.startswith("v_"):
            return vector.decode_instruction(name, operands, modifiers, lane_count)
        if name.startswith("s_"):
            return scalar.decode_instruction(name, operands, lane_count)
        raise UnknownInstructionError("instruction")
    except UnknownInstructionError as error:
        raise UnknownInstructionError(f"unknown {error}: {line}") from None


def parse_instruction(line):
    """Parse "name a, b glc offset:4" as ("name", ["a", "b"], {"glc": "", "offset": "4"})."""
    name, _, rest = line.partition(" ")
    *operands, last = rest.split(", ")
    last, *modifiers = last.split(" ")
    return name, [*operands, last], dict(modifier.partition(":")[::2] for modifier in modifiers)
