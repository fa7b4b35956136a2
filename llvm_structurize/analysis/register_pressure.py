"""Estimates of register pressure, in 32-bit words."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Final, final

from ..ir import Block, Function, Value
from ..ir.instruction_search import find_literals
from ..ir.types import Type, TypeTable
from ..ir.value_types import find_vector_operands, find_vector_types
from .cfg import ControlFlowGraph
from .def_use import UseIndex

_MIN_LITERAL_DIGITS: Final = 3
"""A shorter integer is assumed to be an inline constant, which needs no register."""
_MIN_OPERAND_LENGTH: Final = 4
"""The characters in the shortest such literal and its separator."""

_MAX_VECTOR_LENGTH: Final = 1 << 16
"""The length at which a vector's size is clamped: it already exceeds every register file."""

_MAX_PHIS_AFTER_IF_CHAIN: Final = 16
_MAX_IF_CHAIN_WORDS: Final = 64
"""The maximum product of an if chain's case count and the phi count after it."""


@final
class RegisterPressure:
    """The pressure estimates for one function. A vector counts by its size, and a scalar as 1."""

    def __init__(self, function: Function, uses: UseIndex) -> None:
        self._function = function
        self._uses = uses
        self._word_counts: dict[Value, int] | None = None

    def may_differ(self, arms: list[list[Block]], min_words: int) -> bool:
        """Return whether `estimate_growth` may differ by `min_words` among `arms`.

        This is a cheap filter: in real kernels only a wide vector or many live-out values cause
        such a difference.
        """
        return any(
            self._has_wide_vector(block) or _estimate_live_out_words(block) >= min_words // 2
            for arm in arms
            for block in arm
        )

    def estimate_growth(self, blocks: list[Block]) -> int:
        """Return how many more words are live after `blocks` than before them.

        Their live-out values add to the count, and the values that only they use subtract from it.
        """
        defined: set[Value] = set()
        live_out: set[Value] = set()
        use_counts: dict[Value, int] = {}
        for block in blocks:
            defined.update(block.definitions)
            defined.update([param.name for param in block.params])
            for name in self._uses.get_references(block):
                use_counts[name] = use_counts.get(name, 0) + 1
            for edge in block.terminator.edges:
                if edge.target not in blocks:
                    live_out.update(edge.args)
        live_in = [
            name for name in use_counts.keys() - defined - live_out if name and name[0] == "%"
        ]
        killed = [name for name in live_in if use_counts[name] >= self._uses.count_uses(name)]
        return self._count_words(live_out & defined) - self._count_words(killed)

    def _count_words(self, values: Iterable[Value]) -> int:
        if self._word_counts is None:
            vectors = find_vector_operands(self._function.source, self._function.module.types)
            self._word_counts = {name: _get_word_count(vector) for name, vector in vectors.items()}
            # A phi does not repeat its type before each operand.
            for block in self._function.blocks:
                for edge in block.terminator.edges:
                    for param, arg in zip(edge.target.params, edge.args):
                        if words := count_vector_words(param.type, self._function.module.types):
                            self._word_counts[arg] = words
        return sum(self._word_counts.get(value, 1) for value in values)

    def _has_wide_vector(self, block: Block) -> bool:
        """Return whether `block` has a vector of over 5 elements, or over 2 of 64 bits."""
        for vector in find_vector_types(block.body, self._function.module.types):
            if vector.length > (2 if vector.scalar.bits == 64 else 5):
                return True
        return False


def count_vector_words(type_: str, types: TypeTable) -> int:
    """Return the size of `type_` in words if it is a vector, and otherwise 0."""
    parsed = types.parse(type_)
    return _get_word_count(parsed) if parsed.kind == "vector" else 0


def _get_word_count(vector: Type) -> int:
    """Return the size of `vector` in words. A vector of i1 is in lane masks, and takes none."""
    bits = vector.scalar.bits
    element_bits = 0 if bits == 1 else bits if bits in (8, 16, 64) else 32
    return (min(vector.length, _MAX_VECTOR_LENGTH) * element_bits + 31) // 32


def _estimate_live_out_words(block: Block) -> int:
    """Estimate the words that `block` defines and passes to phis. A vector counts as 2."""
    edges = [edge for edge in block.terminator.edges if len(edge.args) > 2]
    if not edges:
        return 0
    defined: set[Value] = set(block.definitions)
    words = 0
    for edge in edges:
        for param, arg in zip(edge.target.params, edge.args):
            if arg in defined:
                words += 2 if param.type[0] == "<" else 1
    return words


def compute_if_chain_limits(
    graph: ControlFlowGraph, switches: list[Block], max_length: int
) -> dict[Block, int]:
    """Map each of `switches` to the maximum length of its if chain, at most `max_length`.

    In an if chain, the operands and the results of all cases are live at once, whereas the arms of
    an if/else tree can share registers. So the limit falls as the phi count after the switch rises.
    """
    phi_counts = dict.fromkeys(switches, 1)
    for rpo_index in graph.rpo_indices[1:]:
        dominator = graph.blocks[graph.dominator[rpo_index]]
        if dominator in phi_counts:
            phi_counts[dominator] = max(phi_counts[dominator], len(graph.blocks[rpo_index].params))
    return {
        switch: min(max_length, _MAX_IF_CHAIN_WORDS // count)
        if count <= _MAX_PHIS_AFTER_IF_CHAIN
        else 1
        for switch, count in phi_counts.items()
    }


def shares_literals(first: Block, second: Block, min_count: int) -> bool:
    """Return whether `first` and `second` share `min_count` literals that need a register."""
    shorter, longer = sorted([first.body, second.body], key=len)
    if len(shorter) < _MIN_OPERAND_LENGTH * min_count:
        return False
    literals = find_literals(shorter, _MIN_LITERAL_DIGITS)
    if len(literals) < min_count:
        return False
    return len(literals & find_literals(longer, _MIN_LITERAL_DIGITS)) >= min_count
