"""Decides which phis may be coalesced without loss of uniformity, and assigns them slots.

A lane has only one destination at a time, so the parameters of different blocks can use one slot. A
phi web keeps one slot throughout, so passing its value on needs no copy.
"""

from __future__ import annotations

from enum import Enum, auto
from typing import NamedTuple

from ...ir import Block, Function, Param
from ..cfg import ControlFlowGraph
from .divergence import Uniformity
from .sources import get_divergence_sources


class Slot(NamedTuple):
    type: str
    coalescing_class: str
    number: int
    """The index among the slots of the same type and coalescing class."""


class SlotAllocator:
    """A slot assignment for the phis of `function`, which may be modified afterward."""

    def __init__(self, function: Function, classes: CoalescingClasses) -> None:
        self._webs = classes.webs
        self._coalescing_class: dict[str, str] = {}
        self._blocks: dict[tuple[str, str], list[Block]] = {}
        for block in function.blocks:
            for param in block.params:
                coalescing_class = self._coalescing_class[param.name] = classes.get_class(
                    block, param
                )
                web = self._webs.find_web(param.name), coalescing_class
                self._blocks.setdefault(web, []).append(block)
        self._assigned: dict[Block, list[Slot]] = {}
        self._slot_by_web: dict[tuple[str, str], Slot] = {}
        self._occupied: dict[tuple[Block, str, str], int] = {}  # A bit set of slot numbers.

    def get_slots(self, block: Block) -> list[Slot]:
        """Return a distinct slot for each parameter of `block`."""
        if block not in self._assigned:
            self._assigned[block] = self._assign_slots(block)
        return self._assigned[block]

    def _assign_slots(self, block: Block) -> list[Slot]:
        slots: dict[Slot, None] = {}
        for param in block.params:
            coalescing_class = self._coalescing_class[param.name]
            web = self._webs.find_web(param.name), coalescing_class
            if web not in self._slot_by_web:
                self._slot_by_web[web] = self._allocate_slot(
                    self._blocks[web], param.type, coalescing_class
                )
            slot = self._slot_by_web[web]
            if slot.type != param.type:  # One type may have several textual forms.
                slot = Slot(param.type, coalescing_class, slot.number)
            if slot in slots:
                slot = self._allocate_slot([block], param.type, coalescing_class)
            slots[slot] = None
        return list(slots)

    def _allocate_slot(self, blocks: list[Block], type_: str, coalescing_class: str) -> Slot:
        """Reserve and return the lowest-numbered slot that is free in all of `blocks`."""
        occupied = 0
        for block in blocks:
            occupied |= self._occupied.get((block, type_, coalescing_class), 0)
        free = ~occupied & (occupied + 1)
        for block in blocks:
            key = block, type_, coalescing_class
            self._occupied[key] = self._occupied.get(key, 0) | free
        return Slot(type_, coalescing_class, free.bit_length() - 1)


class UniformityMode(Enum):
    """How a function's uniformity is preserved."""

    DISABLED = auto()
    """The target is unknown and no call is convergent, so the function is treated as scalar."""
    PRECISE = auto()
    """The divergence sources are known, and the analysis determines what to preserve."""
    CONSERVATIVE = auto()
    """A call is convergent but the target is unknown, so a divergent value may be uniform."""


def get_uniformity_mode(function: Function) -> UniformityMode:
    """Return PRECISE if divergence sources are known, CONSERVATIVE if `function` has a convergent
    call, and otherwise DISABLED."""
    if get_divergence_sources(function.module) is not None:
        return UniformityMode.PRECISE
    if not function.module.search.contains_text("convergent"):
        return UniformityMode.DISABLED
    attributes = function.module.attributes
    for block in function.blocks:
        names = block.callees
        if names and (
            attributes.has_convergent_attribute(block.body)
            or not attributes.convergent_functions.isdisjoint(names)
        ):
            return UniformityMode.CONSERVATIVE
    return UniformityMode.DISABLED


class PhiWebs:
    """A union-find of the phis that are operands of one another or have a common operand.

    A web usually corresponds to one variable of the source program.
    """

    def __init__(self, function: Function) -> None:
        self._parents: dict[str, str] = {}
        for block in function.blocks:
            for edge in block.terminator.edges:
                for param, arg in zip(edge.target.params, edge.args):
                    if arg and arg[0] == "%":
                        self._merge_webs(self.find_web(arg), self.find_web(param.name))

    def _merge_webs(self, web: str, parameter_web: str) -> None:
        """Merge `web` into `parameter_web`, which is usually the larger."""
        if web != parameter_web:
            self._parents[web] = parameter_web

    def find_web(self, name: str) -> str:
        """Return the representative of the web that contains `name`."""
        parents = self._parents
        while (parent := parents.get(name)) is not None:
            grandparent = parents.get(parent)
            if grandparent is None:
                return parent
            parents[name] = grandparent
            name = grandparent
        return name


class CoalescingClasses:
    """The classes of phis that may be coalesced or use the same slot.

    Divergent phis form one class, and uniform phis under uniform control form another. But at a
    divergent join, even two uniform values make a divergent phi. So a uniform phi of a divergent
    join is in a class by itself, and one under divergent control is coalesced only within its web.
    In CONSERVATIVE mode, so is a divergent phi.

    `function` must not be modified between queries.
    """

    def __init__(self, function: Function, graph: ControlFlowGraph | None = None) -> None:
        self._function = function
        self._graph = graph
        self._mode: UniformityMode | None = None
        self._uniformity: Uniformity | None = None
        self._webs: PhiWebs | None = None

    @property
    def webs(self) -> PhiWebs:
        if self._webs is None:
            self._webs = PhiWebs(self._function)
        return self._webs

    def get_class(self, block: Block, param: Param) -> str:
        """Return the coalescing class of `param`, a parameter of `block`."""
        if self._mode is None:
            self._mode = get_uniformity_mode(self._function)
        if self._mode is UniformityMode.DISABLED:
            return ""
        if self._uniformity is None:
            self._uniformity = Uniformity(self._function, self._graph)
        if self._uniformity.is_divergent(param.name):
            return (
                self.webs.find_web(param.name) if self._mode is UniformityMode.CONSERVATIVE else ""
            )
        if self._uniformity.is_controlled(block):
            return "uniform " + self.webs.find_web(param.name)
        return "only " + param.name if self._uniformity.is_divergent_join(block) else "uniform"
