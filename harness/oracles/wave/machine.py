"""A wave of lanes. It executes a block for the lanes that its caller selects."""

import random
from dataclasses import dataclass

from harness.oracles.wave.errors import ExecutionError, StepLimitError
from harness.oracles.wave.instructions import require_defined

MAX_STEPS = 200_000


@dataclass(frozen=True)
class Outcome:
    """The result of a run.

    Integers are unsigned, and the first three fields have one entry per lane.
    """

    results: list
    traces: list  # Lists of ("emit", value) and ("store", global, byte offset, value).
    memories: list  # The modified bytes of the globals: {(global, byte offset): byte}.
    sites: dict  # For each executed call to @wave, the lane set of each execution.
    issued: int  # Instructions run with a non-empty mask, except merge calls and token intrinsics.


class Lane:
    __slots__ = ("index", "last_condition", "memory", "registers", "result", "trace")

    def __init__(self, program, index, arguments):
        self.index = index
        self.registers = dict(program.constants)
        for (name, type_), value in zip(program.parameters, arguments, strict=True):
            self.registers[name] = value % (1 << type_.bits)
        self.memory = program.memory.copy()
        self.trace = []
        self.result = None
        self.last_condition = None  # The value of its last branch or switch.


class Wave:
    def __init__(self, program, inputs, max_steps):
        self.blocks = program.blocks
        self.initial_memory = program.memory
        self.lanes = [Lane(program, index, arguments) for index, arguments in enumerate(inputs)]
        self.sites = {}
        self.issued = 0
        self.steps = 0
        self.max_steps = max_steps
        self._random = random.Random(0)

    def choose_frozen_value(self, bits):
        """Return a value for `freeze`. It is random, so that a dependence on it is detected."""
        return self._random.getrandbits(bits)

    def group_by_instance(self, call, lanes):
        """Return the groups in which `lanes` execute the convergent `call`.

        Hardware has only the mask.
        """
        return [lanes]

    def execute(self, block, instructions, lanes):
        for instruction in instructions:
            try:
                instruction.run(self, lanes)
            except ExecutionError as error:
                raise ExecutionError(f"{block.name} {error}: {instruction.text}") from None
            self.issued += not instruction.defines_token

    def execute_terminator(self, block, lanes):
        """Execute the terminator of `block`, and return the lanes that branch to each successor."""
        self.issued += block.phis + 1
        self.steps += 1
        if self.steps > self.max_steps:
            raise StepLimitError(f"still running, in {block.name}, after {self.max_steps} blocks")
        if not block.successors:
            _execute_exit(block, lanes)
            return {}
        groups = (
            {block.default_target: lanes}
            if block.operand is None
            else _group_by_successor(block, lanes)
        )
        for target, group in groups.items():
            # Registers are private, so a lane may set its phis before it waits at the target.
            if moves := self.blocks[target].incoming.get(block.name):
                for lane in group:
                    registers = lane.registers
                    registers.update([(phi, registers[operand]) for phi, operand in moves])
        return groups

    def build_outcome(self):
        return Outcome(
            [lane.result for lane in self.lanes],
            [lane.trace for lane in self.lanes],
            [lane.memory.find_changes(self.initial_memory) for lane in self.lanes],
            self.sites,
            self.issued,
        )


def _group_by_successor(block, lanes):
    groups = {}
    for lane in lanes:
        value = lane.last_condition = lane.registers[block.operand]
        if type(value) is not int:
            raise ExecutionError(f"{block.name} branches on {value.value} in lane {lane.index}")
        groups.setdefault(block.cases.get(value, block.default_target), []).append(lane)
    return groups


def _execute_exit(block, lanes):
    if block.opcode == "unreachable":
        raise ExecutionError(f"{block.name} executes unreachable in lane {lanes[0].index}")
    if block.operand is not None:
        for lane in lanes:
            lane.result = require_defined(lane.registers[block.operand], f"{block.name} returns")
