"""Converts the flags that are live out of a loop with a divergent exit from `i1` to `i32`.

    latch: %found = phi i1 [ false, %a ], [ %c, %b ]     %found.wide = phi i32 [ 0, %a ], [ ... ]
           br i1 %done, label %exit, label %header   =>  br i1 %done, label %exit, label %header
    exit:  br i1 %found, ...                             %found = icmp ne i32 %found.wide, 0

An `i1` is a lane mask in a scalar register, which all lanes share. To keep the bits of the lanes
that have left the loop, the back end merges the mask with three instructions in each iteration, and
with up to three more for each incoming edge of a phi. An `i32` is in a vector register, where
inactive lanes keep their values, so each definition takes one instruction.

Only a flag that records the outcome of the source's branches is converted. The source's other `i1`
values cost the same with any structurizer, and the validator could not relate them to an `i32`.

A function is converted only if each loop exits at its only latch, as in Flow form. No edge moves.
The time is linear in the size of the function, plus the number of loops that each flag leaves.
"""

from __future__ import annotations

from typing import Final, final

from ..analysis.cfg import ControlFlowGraph
from ..analysis.def_use import UseIndex
from ..analysis.loops import LoopForest
from ..analysis.rpo_index import NO_RPO_INDEX, RPOIndex
from ..analysis.uniformity import Uniformity
from ..ir import Block, Branch, Function, Param, Value
from .debug_records import invalidate_debug_uses
from .isolate_branches import isolate_uniform_branches

_WIDE_CONSTANTS: Final[dict[Value, Value]] = {
    "false": "0",
    "true": "1",
    "undef": "undef",
    "poison": "poison",
    None: None,
}


def find_data_values(function: Function) -> set[str]:
    """Return the local names of `function`, except the conditions that their own block branches on.

    Call it before structurization, for `widen_exit_flags`.
    """
    return function.used_names - {
        block.terminator.value
        for block in function.blocks
        if isinstance(block.terminator, Branch) and block.terminator.value in block.definitions
    }


def widen_exit_flags(function: Function, data_values: set[str]) -> None:
    """Convert the flags of `function` that are live out of a loop with a divergent exit.

    A flag is an `i1` that is not among `data_values`, does not depend on them, and only decides
    where a lane continues.
    """
    graph = ControlFlowGraph(function)
    if not graph.headers or graph.loops is None or len(graph.blocks) < len(function.blocks):
        return
    if latches := _find_exiting_latches(graph, graph.loops):
        flags = _find_flags(function, data_values)
        _remove_exit_phis(function, graph, latches, flags)
        _FlagWidener(function, graph, graph.loops, flags).run(latches)


def _find_exiting_latches(graph: ControlFlowGraph, loops: LoopForest) -> dict[RPOIndex, RPOIndex]:
    """Map the header of each loop that has an exit to its latch.

    Return an empty map if any loop has several latches, or an exit from another block.
    """
    latches: dict[RPOIndex, RPOIndex] = {}
    if len(graph.headers) > len(loops.headers):
        return {}
    for index in graph.rpo_indices:
        for target in graph.successors[index]:
            header = loops.find_outermost_exited_loop(index, target)
            if header == NO_RPO_INDEX:
                continue
            if header != loops.get_innermost_loop(index) or header not in graph.successors[index]:
                return {}
            if not isinstance(graph.blocks[index].terminator, Branch):
                return {}
            latches[header] = index
    return latches


def _remove_exit_phis(
    function: Function,
    graph: ControlFlowGraph,
    latches: dict[RPOIndex, RPOIndex],
    flags: dict[str, Block],
) -> None:
    """Replace each phi whose only incoming edge leaves one of `latches` by its value, if that is
    among `flags`."""
    replacements: dict[str, str] = {}
    for latch in sorted(latches.values()):
        for edge in graph.blocks[latch].terminator.edges:
            if len(graph.predecessors[graph.rpo_index[edge.target]]) == 1:
                phis = list(zip(edge.target.params, edge.args))
                for param, arg in phis:
                    if (value := replacements.get(arg or "", arg)) and value in flags:
                        replacements[param.name] = value
                        flags.pop(param.name, None)
                edge.target.params = [param for param, _ in phis if param.name not in replacements]
                edge.args = [arg for param, arg in phis if param.name not in replacements]
    if replacements:
        function.replace_uses(replacements)


def _find_flags(function: Function, data_values: set[str]) -> dict[str, Block]:
    """Map each `i1` phi, compare and logic instruction of `function` to its block, unless phis and
    logic derive it from `data_values`, or lead from it to a use as data."""
    types = function.module.types
    flags: dict[str, Block] = {}
    operands: dict[str, list[Value]] = {}
    for block in function.blocks:
        for edge in block.terminator.edges:
            for param, arg in zip(edge.target.params, edge.args):
                if param.type == "i1":
                    flags[param.name] = edge.target
                    operands.setdefault(param.name, []).append(arg)
        for logic in block.find_instructions("and", "or", "xor", "select", operand_type="i1"):
            if logic.result:
                flags[logic.result] = block
                operands[logic.result] = [operand.value for operand in logic.operands]
        for compare in block.find_instructions("icmp", "fcmp"):
            if compare.result and types.parse(compare.operands[0].type).kind != "vector":
                flags[compare.result] = block
    users: dict[Value, list[str]] = {}
    for name, values in operands.items():
        for value in values:
            users.setdefault(value, []).append(name)
    derived = [name for name in (*flags, *users) if name and name in data_values]
    for name in derived:
        flags.pop(name, None)
        derived += users.pop(name, [])
    used_as_data = _list_data_operands(function, flags, data_values)
    for value in used_as_data:
        if value and flags.pop(value, None):
            used_as_data += operands.get(value, [])
    return flags


def _list_data_operands(
    function: Function, flags: dict[str, Block], data_values: set[str]
) -> list[Value]:
    """Return the operands of the returns, and of the phis and instructions that are not `flags`.

    A new `select` does not count: the structurizer uses it to merge the arguments of two edges.
    """
    values: list[Value] = []
    for block in function.blocks:
        if not block.terminator.edges:
            values.append(block.terminator.value)
        for edge in block.terminator.edges:
            values += [a for p, a in zip(edge.target.params, edge.args) if p.name not in flags]
        reference_count = len([name for name in block.references if name in flags])
        if reference_count > len([name for name in block.definitions if name in flags]):
            for instruction in block.instructions:
                is_new = instruction.result not in data_values
                if instruction.result not in flags and not (
                    is_new and instruction.opcode == "select"
                ):
                    values += instruction.references
    return values


@final
class _FlagWidener:
    def __init__(
        self,
        function: Function,
        graph: ControlFlowGraph,
        loops: LoopForest,
        flags: dict[str, Block],
    ) -> None:
        self.function = function
        self.graph = graph
        self.loops = loops
        self.incoming = function.incoming()
        self.phi_blocks: dict[Value, Block] = {
            param.name: block for block in graph.blocks for param in block.params
        }
        self.flags: dict[RPOIndex, list[str]] = {header: [] for header in loops.headers}
        """The flags that each loop defines, by header, without those of its inner loops."""
        self.users: dict[Value, list[RPOIndex]] = {}
        """The block of each reference to a flag, with one entry for each reference."""
        uses = UseIndex(function)
        for flag, block in flags.items():
            self.add_flags(loops.get_innermost_loop(graph.rpo_index[block]), [flag])
        for block, index in graph.rpo_index.items():
            for name in uses.get_references(block):
                if name in self.users:
                    self.users[name].append(index)
        self.wide_values: dict[Value, Value] = {}
        """The `i32` that each compare after a loop tests."""
        self.removed_names: list[str] = []

    def add_flags(self, header: RPOIndex, names: list[str]) -> None:
        self.flags.setdefault(header, []).extend(names)
        for name in names:
            self.users.setdefault(name, [])

    def run(self, latches: dict[RPOIndex, RPOIndex]) -> None:
        """Convert the live-out flags of the loops in `latches`, inner loops first."""
        graph = self.graph
        if not any(self.find_live_out_flags(header, latch) for header, latch in latches.items()):
            return
        uniformity = Uniformity(self.function, graph)
        divergent_headers = {
            header
            for header, latch in latches.items()
            if uniformity.is_divergent_branch(graph.blocks[latch])
        }
        for header in sorted(latches, reverse=True):
            latch = latches[header]
            flags = self.find_live_out_flags(header, latch)
            exit_index = max(graph.successors[latch])
            if header in divergent_headers and graph.predecessors[exit_index] == [latch]:
                flags = [self.convert_flag(flag, latch, graph.blocks[exit_index]) for flag in flags]
            self.add_flags(self.loops.parent_loop[header], flags)
        invalidate_debug_uses(self.function, self.removed_names)
        if self.wide_values:
            isolate_uniform_branches(self.function)

    def find_live_out_flags(self, header: RPOIndex, latch: RPOIndex) -> list[str]:
        """Return the flags of the loop at `header` that a block after its `latch` uses."""
        return [flag for flag in self.flags[header] if self.users[flag][-1:] > [latch]]

    def convert_flag(self, flag: str, latch: RPOIndex, exit_block: Block) -> str:
        """Replace the uses of `flag` after `latch` by a new compare in `exit_block`. Return it."""
        function, users = self.function, self.users[flag]
        name = function.create_unique_name("exit", flag)
        self.users[name] = [index for index in users if index > latch]
        self.users[flag] = [*(index for index in users if index <= latch), latch]
        function.replace_uses({flag: name}, {self.graph.blocks[i]: None for i in self.users[name]})
        new_phis: list[tuple[Block, int]] = []
        wide_value = self.wide_values[name] = self.widen(flag, self.graph.blocks[latch], new_phis)
        for block, index in new_phis:
            for predecessor, edge in self.incoming[block]:
                edge.args[index] = self.widen(edge.args[index], predecessor, new_phis)
        exit_block.prepend([f"{name} = icmp ne i32 {wide_value}, 0"])
        return name

    def widen(self, flag: Value, user: Block, new_phis: list[tuple[Block, int]]) -> Value:
        """Return `flag` as an `i32` that is available at the end of the block `user`.

        A phi with no other use changes its type. Its block and index are appended to `new_phis`,
        since its incoming values must be converted too.
        """
        if flag in _WIDE_CONSTANTS:
            return _WIDE_CONSTANTS[flag]
        if flag in self.wide_values:
            return self.wide_values[flag]
        assert flag
        name = self.function.create_unique_name("wide", flag if flag[0] == "%" else "")
        if flag in self.phi_blocks and len(self.users.get(flag, ())) == 1:
            block = self.phi_blocks[flag]
            index = [param.name for param in block.params].index(flag)
            block.params[index] = Param(name, "i32")
            new_phis.append((block, index))
            self.removed_names.append(flag)
            self.users[flag] = []
        else:
            user.append(f"{name} = select i1 {flag}, i32 1, i32 0")
        return name
