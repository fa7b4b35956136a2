"""Marks the uniform global loads of a kernel that no earlier write can have clobbered.

    store i32 %x, ptr addrspace(3) %tile
    %w = load i32, ptr addrspace(1) %weights      =>     ..., !amdgpu.noclobber !0

Only such a load may go through the scalar cache, into a scalar register. The back end marks them
after structurization, but when it is started there it lacks its alias analyses for address spaces,
scopes and types, and so takes most writes for clobbers. As in the back end, a fence or a barrier is
not itself a clobber, since every lane of a launch executes the same kernel.

It is a forward dataflow analysis of the distinct locations that may have been written.
"""

from __future__ import annotations

from typing import Final

from ...analysis.aliasing import AliasAnalysis, Location
from ...analysis.cfg import ControlFlowGraph
from ...analysis.uniformity import Uniformity
from ...ir import Block, Function, Instruction, Module, Opaque
from ...ir.function_header import get_prefix_keywords
from ...ir.operations import Operation, get_pointer_address_space

ENTRY_POINT_CONVENTIONS: Final = frozenset(
    ["spir_kernel"]
    + [f"amdgpu_{stage}" for stage in ("kernel", "cs", "ps", "vs", "gs", "hs", "es", "ls")]
)

_GLOBAL_ADDRESS_SPACE: Final = 1
_NO_CLOBBER: Final = "amdgpu.noclobber"
_MEMORY_OPCODES: Final = ("load", "store", "atomicrmw", "cmpxchg", "call", "va_arg")
_COPY_INTRINSICS: Final = ("@llvm.memcpy.", "@llvm.memmove.", "@llvm.memset.")
_HARMLESS_INTRINSICS: Final = (
    "@llvm.lifetime.",
    "@llvm.amdgcn.s.barrier",
    "@llvm.amdgcn.wave.barrier",
    "@llvm.amdgcn.sched.",
    "@llvm.amdgcn.iglp.opt",
)
_HARMLESS_EFFECTS: Final = (
    "memory(none)",
    "memory(read)",
    "memory(argmem: read)",
    "memory(inaccessiblemem: write)",
    "memory(inaccessiblemem: readwrite)",
)
_MAX_PRECEDING_WRITES: Final = 100
"""The back end's own search gives up here. In a kernel that long, scalar registers are scarce."""
_ANY_LOCATION: Final = Location(0, None, None, None, None)


def mark_unclobbered_loads(function: Function) -> bool:
    """Attach `!amdgpu.noclobber` to the uniform global loads of `function` that follow a write but
    cannot read what it wrote. Only an entry point has any."""
    if ENTRY_POINT_CONVENTIONS.isdisjoint(
        get_prefix_keywords(function.module, function.definition)
    ):
        return False
    if any(isinstance(block.terminator, Opaque) for block in function.blocks):
        return False
    graph = ControlFlowGraph(function)
    loads = _find_uniform_global_loads(function, graph)
    if not loads:
        return False
    module, aliases = function.module, AliasAnalysis(function)
    bits: dict[Location, int] = {}
    written_by_block = []
    written_before_load: dict[str, int] = {}
    write_count = 0
    for block in graph.blocks:
        written = 0
        for instruction in block.find_instructions(*_MEMORY_OPCODES):
            if instruction.result and instruction.result in loads:
                if write_count <= _MAX_PRECEDING_WRITES:
                    written_before_load[instruction.result] = written
            elif location := _get_written_location(instruction, module, aliases):
                written |= bits.setdefault(location, 1 << len(bits))
                write_count += 1
        written_by_block.append(written)
    written_before_block = _propagate_writes(graph, written_by_block)

    replacements: dict[Block, dict[Instruction, str]] = {}
    clobbers: dict[Location, int] = {}
    for name, written_in_block in written_before_load.items():
        block, load = loads[name]
        written = written_in_block | written_before_block[graph.rpo_index[block]]
        source = aliases.get_location(load, load.operands[0])
        if source not in clobbers:
            clobbers[source] = sum([bits[each] for each in bits if aliases.may_alias(source, each)])
        if written and not written & clobbers[source]:
            text = f"{load.instruction.text}, !{_NO_CLOBBER} {module.metadata.node()}"
            replacements.setdefault(block, {})[load.instruction] = text
    for block, texts in replacements.items():
        block.replace(texts)
    return bool(replacements)


def _find_uniform_global_loads(
    function: Function, graph: ControlFlowGraph
) -> dict[str, tuple[Block, Operation]]:
    """Return the simple, unmarked global loads that have a uniform pointer, by their result."""
    uniformity, module = Uniformity(function, graph), function.module
    loads = {}
    for block in graph.blocks:
        for load in block.find_instructions("load"):
            is_global = get_pointer_address_space(load, module) == _GLOBAL_ADDRESS_SPACE
            if is_global and load.result and not uniformity.is_divergent(load.result):
                operation = Operation(load, module)
                if "volatile" not in load.flags and not operation.get_attachment(_NO_CLOBBER):
                    loads[load.result] = block, operation
    return loads


def _get_written_location(
    instruction: Instruction, module: Module, aliases: AliasAnalysis
) -> Location | None:
    """Return the location that `instruction` may change, or None if it writes no memory."""
    opcode = instruction.opcode
    if opcode == "load":
        # An atomic load may make any write of another agent visible.
        return _ANY_LOCATION if "atomic" in instruction.flags else None
    if opcode == "call" and not instruction.callee.startswith(_COPY_INTRINSICS):
        return None if _is_harmless_call(instruction, module) else _ANY_LOCATION
    if opcode == "va_arg" or (opcode == "store" and "atomic" in instruction.flags):
        return _ANY_LOCATION
    operation = Operation(instruction, module)
    return aliases.get_location(operation, operation.operands[1 if opcode == "store" else 0])


def _is_harmless_call(call: Instruction, module: Module) -> bool:
    if call.is_debug or call.callee.startswith(_HARMLESS_INTRINSICS):
        return True
    name, attributes = call.callee_name, module.attributes
    return any(name in attributes.find_functions_with(effect) for effect in _HARMLESS_EFFECTS)


def _propagate_writes(graph: ControlFlowGraph, written_by_block: list[int]) -> list[int]:
    """Return for each block the union of the bit sets `written_by_block` over all paths to it."""
    written_before = [0] * len(graph.blocks)
    is_changed = True
    while is_changed:
        is_changed = False
        for index in graph.rpo_indices:
            written = written_before[index] | written_by_block[index]
            for successor in graph.successors[index]:
                if written & ~written_before[successor]:
                    written_before[successor] |= written
                    is_changed |= successor <= index
    return written_before
