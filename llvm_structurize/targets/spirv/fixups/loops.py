"""Passes values into a loop's continue construct through variables, where naga needs that.

naga's text back ends (Metal, HLSL and GLSL) print the continue construct before the loop's body,
and print an expression of the body again wherever the construct uses it. They also assign the
header's phis one at a time, and only then test the exit condition. So two kinds of use are wrong:

- in the construct, of a value of the body that depends on a side effect, or on a load
  whose memory may have changed, or that is so large that its text could grow exponentially;
- on an edge of the latch, of an expression that reads a phi which is assigned before it.

A store to a local variable and a load from it fix the value, and a driver removes both.
"""

from __future__ import annotations

from bisect import bisect
from collections import Counter
from typing import NamedTuple

from .encoding import Id, Instruction, create_instruction
from .grammar import STORAGE_CLASSES
from .module import SpirvModule

_UNREPEATABLE = ("OpLoad", "OpAtomic", "OpGroupNonUniform", "OpImage", "OpFunctionCall")
_MAX_REPEATED_SIZE = 8
_WRITING = (
    "OpStore",
    "OpAtomic",
    "OpImageWrite",
    "OpFunctionCall",
    "OpControlBarrier",
    "OpMemoryBarrier",
)
_NEVER_NAMED = ("OpCompositeExtract", "OpVectorExtractDynamic", "OpCopyObject")
"""naga gives any other expression with two uses a name where it is defined."""


class _Loop(NamedTuple):
    """Indices into a function's instructions. Each block is listed after its dominators."""

    header: int
    continue_target: int
    back_edge: int
    """The latch's terminator, which ends the continue construct."""


def spill_values_for_continue_constructs(module: SpirvModule) -> None:
    """Apply the fix-up to each function of `module`."""
    if not any(each.name == "OpLoopMerge" for each in module.code):
        return
    ends = [index + 1 for index, each in enumerate(module.code) if each.name == "OpFunctionEnd"]
    functions = [module.code[start:end] for start, end in zip([0, *ends], ends, strict=False)]
    module.code = [each for code in functions for each in _Spiller(module, code).run()]


class _Spiller:
    def __init__(self, module: SpirvModule, code: list[Instruction]) -> None:
        self._module = module
        self._code = code
        self._positions = {each.result: index for index, each in enumerate(code) if each.result}
        self._use_counts = Counter([id_ for each in code for id_ in each.ids if id_ != each.result])
        writes = [index for index, each in enumerate(code) if each.name.startswith(_WRITING)]
        self._writes = [*writes, len(code)]
        self._insertions: dict[int, list[Instruction]] = {}
        """The instructions to insert before the one at each index."""
        self._variables: list[Instruction] = []
        self._temporaries: dict[Id, Id] = {}
        """For each type, the variable for a store that its load directly follows."""

    def run(self) -> list[Instruction]:
        """Return the function with its spills."""
        for loop in self._find_loops():
            self._spill_unrepeatable_values(loop)
            self._spill_edge_values(loop)
        if self._variables:
            entry = next(n for n, each in enumerate(self._code) if each.name == "OpLabel")
            self._insertions.setdefault(entry + 1, [])[:0] = self._variables
        return [
            instruction
            for index, each in enumerate(self._code)
            for instruction in (*self._insertions.get(index, ()), each)
        ]

    def _find_loops(self) -> list[_Loop]:
        loops, label = [], 0
        continue_targets: dict[Id, int] = {}
        for index, each in enumerate(self._code):
            if each.name == "OpLabel":
                label = index
            elif each.name == "OpLoopMerge":
                continue_targets[self._code[label].get_id(0)] = self._positions[each.get_id(1)]
            elif each.name in ("OpBranch", "OpBranchConditional"):
                for target in continue_targets.keys() & each.ids:
                    loops.append(_Loop(self._positions[target], continue_targets[target], index))
        return loops

    def _find_phis(self, label: int) -> range:
        """Return the indices of the phis of the block at `label`."""
        end = label + 1
        while self._code[end].name == "OpPhi":
            end += 1
        return range(label + 1, end)

    def _find_edge_uses(self, loop: _Loop) -> list[tuple[int, int]]:
        """Return the instruction and operand index of each value that the latch's edges read.

        They are in naga's order of evaluation: the header's phis, any others, the condition.
        """
        branch = self._code[loop.back_edge]
        latch = next(each for each in self._code[loop.back_edge :: -1] if each.name == "OpLabel")
        is_conditional = branch.name == "OpBranchConditional"
        uses = [
            (index, self._code[index].operands.index(latch.get_id(0), 3) - 1)
            for label in sorted({self._positions[id_] for id_ in branch.ids[is_conditional:]})
            for index in self._find_phis(label)
        ]
        return uses + [(loop.back_edge, 0)] * is_conditional

    def _find_repetition_limits(self, loop: _Loop) -> dict[Id | None, int]:
        """Return the last index at which naga may print each value of the loop's body again."""
        limits: dict[Id | None, int] = {}
        printed_sizes: Counter[Id | None] = Counter()
        for index in range(loop.header, loop.continue_target):
            each = self._code[index]
            if each.result is None or each.name == "OpPhi":
                continue
            candidates = [limits[id_] for id_ in each.ids if id_ in limits]
            size = 1 + sum([printed_sizes[id_] for id_ in each.ids])
            printed_sizes[each.result] = min(size, _MAX_REPEATED_SIZE)
            if each.name == "OpLoad" and self._is_local(each.get_id(2)):
                candidates.append(self._writes[bisect(self._writes, index)])
            elif each.name.startswith(_UNREPEATABLE) or size > _MAX_REPEATED_SIZE:
                candidates.append(index)
            if candidates:
                limits[each.result] = min(candidates)
        return limits

    def _is_local(self, pointer: Id) -> bool:
        return self._module.get_type(pointer).operands[1] == STORAGE_CLASSES["Function"]

    def _spill_unrepeatable_values(self, loop: _Loop) -> None:
        valid_until = self._find_repetition_limits(loop)
        start = self._find_phis(loop.continue_target).stop
        uses = [
            (index, position)
            for index in range(start, loop.back_edge)
            for position, operand in enumerate(self._code[index].operands)
            if isinstance(operand, Id)
        ]
        reloaded: dict[Id, Id] = {}
        for index, position in uses + self._find_edge_uses(loop):
            value = self._code[index].get_id(position)
            # Only a statement is guaranteed to be evaluated at its position.
            is_statement = self._code[index].name.startswith(_WRITING)
            evaluated_at = index if is_statement else loop.back_edge
            if valid_until.get(value, evaluated_at) < evaluated_at:
                if value not in reloaded:
                    variable = self._create_variable(value)
                    self._insert_store(self._positions[value] + 1, variable, value)
                    reloaded[value] = self._insert_load(start, variable, value)
                self._code[index] = self._code[index].replace_operand(position, reloaded[value])

    def _spill_edge_values(self, loop: _Loop) -> None:
        phis = self._find_phis(loop.header)
        # For each expression that naga may print in place, the first header phi that it reads.
        first_read = {self._code[index].result: index for index in phis}
        for index in range(phis.stop, loop.back_edge):
            each = self._code[index]
            is_named = index > loop.continue_target and (
                each.name.startswith(_UNREPEATABLE)
                or (self._use_counts[each.result or Id(0)] > 1 and each.name not in _NEVER_NAMED)
            )
            read = [first_read[id_] for id_ in each.ids if id_ in first_read]
            if read and each.result and each.name != "OpPhi" and not is_named:
                first_read[each.result] = min(read)
        for index, position in self._find_edge_uses(loop):
            value = self._code[index].get_id(position)
            if first_read.get(value, index) < index:
                type_ = self._module.definitions[value].get_id(0)
                if type_ not in self._temporaries:
                    self._temporaries[type_] = self._create_variable(value)
                self._insert_store(loop.back_edge, self._temporaries[type_], value)
                reloaded = self._insert_load(loop.back_edge, self._temporaries[type_], value)
                self._code[index] = self._code[index].replace_operand(position, reloaded)

    def _create_variable(self, value: Id) -> Id:
        module, storage_class = self._module, STORAGE_CLASSES["Function"]
        pointer = module.declare(
            "OpTypePointer", storage_class, module.definitions[value].get_id(0)
        )
        self._variables.append(module.define("OpVariable", pointer, storage_class))
        return self._variables[-1].get_id(1)

    def _insert_store(self, index: int, variable: Id, value: Id) -> None:
        self._insertions.setdefault(index, []).append(
            create_instruction("OpStore", variable, value)
        )

    def _insert_load(self, index: int, variable: Id, value: Id) -> Id:
        load = self._module.define("OpLoad", self._module.definitions[value].get_id(0), variable)
        self._insertions.setdefault(index, []).append(load)
        return load.get_id(1)
