"""A lower bound on the branches that LLVM's AMDGPU back end treats as divergent.

`Uniformity` is an upper bound: it reports as divergent whatever it cannot prove uniform, such as an
atomic load. A rule that LLVM's uniform branches must obey needs the opposite default. So this
analysis propagates divergence in the same way, but only from sources that are certain.
"""

from __future__ import annotations

from typing import Final

from ...ir import Block, Function, Instruction
from ...ir.folding import parse_integer
from ...ir.operations import get_pointer_address_space
from .divergence import Uniformity
from .sources import AMDGPU, InstructionUniformity, classify_instruction, find_uniform_arguments

_PER_LANE_SPACES: Final = (0, 5)
"""The flat and private address spaces."""
_LANE_INDEX_INTRINSICS: Final = ("@llvm.amdgcn.workitem.id.", "@llvm.amdgcn.mbcnt.")
_UNIFORM_INTRINSICS: Final = tuple(
    f"@llvm.amdgcn.{name}." for name in ("s", "wave.reduce", "if", "else")
)
"""The prefixes of the scalar intrinsics and of the control-flow intrinsics."""
_WORKITEM_X: Final = "@llvm.amdgcn.workitem.id.x"
_MIN_WAVE_SIZE_LOG2: Final = 5


class ProvenDivergence(Uniformity):
    """An analysis that reports a branch as divergent only if LLVM does.

    `function` must be reducible, and each loop with a divergent exit must have no other exit, as in
    Flow form.
    """

    def __init__(self, function: Function) -> None:
        super().__init__(function)
        self._sources = AMDGPU
        self._has_fixed_size = "reqd_work_group_size" in function.header
        # A shader gets `byval` arguments in scalar registers.
        if "byval" in function.header:
            self._divergent.clear()
        self._divergent.difference_update(find_uniform_arguments(function, AMDGPU))

    def is_divergent_branch(self, block: Block) -> bool:
        """Return whether the back end is certain to give the branch of `block` a lane mask."""
        if not super().is_divergent_branch(block):
            return False
        return self._sync_dependence is None or not self._sync_dependence.is_over_budget

    def _classify_instruction(self, instruction: Instruction) -> InstructionUniformity:
        module, opcode = self._function.module, instruction.opcode
        if self._has_fixed_size and self._may_be_wave_index(instruction):
            return InstructionUniformity.UNIFORM
        upper_bound = classify_instruction(instruction, module, AMDGPU)
        if upper_bound is InstructionUniformity.UNIFORM:
            return upper_bound
        if opcode == "load" and get_pointer_address_space(instruction, module) in _PER_LANE_SPACES:
            return InstructionUniformity.DIVERGENT
        if opcode in ("atomicrmw", "cmpxchg"):
            return InstructionUniformity.DIVERGENT
        if opcode != "call":
            return InstructionUniformity.PURE
        callee = instruction.callee
        if callee == "asm":
            may_be_scalar = any(map(_may_be_scalar_output, instruction.asm_constraints))
            return InstructionUniformity.UNIFORM if may_be_scalar else upper_bound
        if f"{callee}.".startswith(_UNIFORM_INTRINSICS):
            return InstructionUniformity.UNIFORM
        if callee.startswith(_LANE_INDEX_INTRINSICS):
            may_be_constant = self._has_fixed_size and callee.endswith((".y", ".z"))
            return (
                InstructionUniformity.UNIFORM
                if may_be_constant
                else InstructionUniformity.DIVERGENT
            )
        return InstructionUniformity.PURE if callee.startswith("@llvm.") else upper_bound

    def _may_be_wave_index(self, instruction: Instruction) -> bool:
        """Return whether `instruction` may discard the work-item ID's bits that vary in a wave."""
        if instruction.opcode not in ("lshr", "ashr", "and"):
            return False
        values = [operand.value for operand in instruction.operands]
        if not any(self._is_workitem_x(value) for value in values):
            return False
        constant = parse_integer(values[1], 32)
        if constant is None:
            return True
        if instruction.opcode == "and":
            return constant % (1 << _MIN_WAVE_SIZE_LOG2) == 0
        return constant >= _MIN_WAVE_SIZE_LOG2

    def _is_workitem_x(self, value: str) -> bool:
        definitions = self._definitions
        if value not in definitions.defining_block or value in definitions.param_index:
            return False
        definition = definitions.get_instruction(value)
        return definition.opcode == "call" and definition.callee == _WORKITEM_X


def _may_be_scalar_output(constraint: str) -> bool:
    """Return whether the inline assembly `constraint` is an output that may select an SGPR."""
    if not constraint.startswith("="):
        return False
    register = constraint[1:].removeprefix("&").removeprefix("{")
    return not (register[:1] in ("v", "a") and register[1:2] in "0123456789[")
