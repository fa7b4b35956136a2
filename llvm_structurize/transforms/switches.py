r"""Lowers switches to a balanced tree of compares over ranges of cases.

    switch x: 1,2,3 -> a            x < 7
              7     -> b     =>     /    \
              else  -> d      x-1 <= 2   x == 7
                               /   \      /  \
                              a     d    b    d

A compare whose result the path implies is omitted. A default that is only `unreachable`
gets no edge. O(n log n) in the cases.
"""

from __future__ import annotations

from collections.abc import Callable
from operator import mul
from typing import NamedTuple

from ..analysis.cfg import ControlFlowGraph
from ..ir import Block, Branch, Edge, Function, Jump, Opaque, Switch, Terminator, Unreachable
from ..ir.errors import UnsupportedError
from ..ir.folding import parse_integer, to_signed
from .utils import remove_dead_blocks


class CaseRange(NamedTuple):
    """Consecutive signed case values that take the same edge."""

    low: int
    high: int
    edge: Edge
    weight: int


def compute_case_ranges(
    function: Function, block: Block, switch: Switch
) -> tuple[list[CaseRange], int]:
    """Return the ascending ranges of `switch` that differ from the default, and the default's
    weight."""
    weights = function.module.metadata.get_branch_weights(switch.metadata, len(switch.edges))
    weights = weights or [0] * len(switch.edges)
    bits = _get_bit_width(function, block, switch)
    values = [_parse_case(function, block, case, bits) for case in switch.cases]
    default, default_weight = switch.edges[0], weights[0]
    ranges: list[CaseRange] = []
    for value, index in sorted(zip(values, range(1, len(weights)), strict=True)):
        edge, weight = switch.edges[index], weights[index]
        if edge.is_equivalent(default):
            default_weight += weight
        elif ranges and ranges[-1].high == value - 1 and edge.is_equivalent(ranges[-1].edge):
            ranges[-1] = CaseRange(ranges[-1].low, value, edge, ranges[-1].weight + weight)
        else:
            ranges.append(CaseRange(value, value, edge, weight))
    return ranges, default_weight


def _get_bit_width(function: Function, block: Block, switch: Switch) -> int:
    """Return N for a `switch` of type iN."""
    type_ = function.module.types.parse(switch.type)
    if type_.kind != "integer" or switch.type[0] == "%":
        raise function.error(
            f"unsupported switch type '{switch.type}': expected iN", block, UnsupportedError
        )
    return type_.bits


def _parse_case(function: Function, block: Block, case: str, bits: int) -> int:
    """Return the signed value of `case`, a literal of `bits` bits."""
    integer = parse_integer(case, bits)
    if integer is None:
        message = f"unsupported case value '{case}': expected an integer literal"
        raise function.error(message, block, UnsupportedError)
    return to_signed(integer, bits)


def lower_switch(function: Function) -> bool:
    """Lower each switch of `function` to a balanced tree, and return whether it had any."""
    switches = [block for block in function.blocks if isinstance(block.terminator, Switch)]
    if not switches:
        return False
    _split_switches(function, dict.fromkeys(switches, 0), len)
    if not any(isinstance(block.terminator, Opaque) for block in function.blocks):
        remove_dead_blocks(function, ControlFlowGraph(function))
    return True


def limit_ranges(function: Function, max_ranges: dict[Block, int]) -> bool:
    """Split the switch of each block in `max_ranges` to at most that many ranges.

    An unreachable default is removed too. Return whether any switch changed.
    """
    oversized = {
        block: limit
        for block, limit in max_ranges.items()
        if len(block.terminator.edges) > limit + 1 or _is_unreachable(block.successors[0])
    }
    _split_switches(function, oversized, len)
    return bool(oversized)


def limit_cases(function: Function, blocks: list[Block], max_cases: int) -> bool:
    """Split the switches of `blocks` until none has over `max_cases` case values."""
    oversized = [block for block in blocks if len(block.terminator.edges) > max_cases + 1]
    _split_switches(
        function,
        dict.fromkeys(oversized, max_cases),
        lambda ranges: sum(r.high - r.low + 1 for r in ranges),
    )
    return bool(oversized)


def limit_targets(function: Function, blocks: list[Block], max_targets: int) -> bool:
    """Split the switches of `blocks` until none has over `max_targets` non-default targets."""
    oversized = [block for block in blocks if len(set(block.successors)) > max_targets + 1]
    _split_switches(
        function,
        dict.fromkeys(oversized, max_targets),
        lambda ranges: len({r.edge.target for r in ranges}),
    )
    return bool(oversized)


def lower_illegal_switches(function: Function) -> bool:
    """Lower each switch on i1, which SPIR-V forbids, or on over 32 bits, which naga misreads."""
    blocks = [
        block
        for block in function.blocks
        if isinstance(block.terminator, Switch)
        and not 1 < _get_bit_width(function, block, block.terminator) <= 32
    ]
    _split_switches(function, dict.fromkeys(blocks, 0), len)
    return bool(blocks)


def _is_unreachable(block: Block) -> bool:
    return isinstance(block.terminator, Unreachable) and not block.has_code()


def _split_switches(
    function: Function, limits: dict[Block, int], get_size: Callable[[list[CaseRange]], int]
) -> None:
    """Replace the switch of each block in `limits` by a tree whose switches are within its
    limit."""
    if not limits:
        return
    block_count = len(function.blocks)
    trees = {}
    for block, max_size in limits.items():
        first_index = len(function.blocks)
        assert isinstance(block.terminator, Switch)
        _DecisionTreeBuilder(function, block, block.terminator, max_size, get_size).build()
        trees[block] = function.blocks[first_index:]
    function.blocks = [
        b for old in function.blocks[:block_count] for b in (old, *trees.get(old, ()))
    ]


class _DecisionTreeBuilder:
    def __init__(
        self,
        function: Function,
        root: Block,
        switch: Switch,
        max_size: int,
        get_size: Callable[[list[CaseRange]], int],
    ) -> None:
        self.function = function
        self.root = root
        self.switch = switch
        self.max_size = max_size
        self.get_size = get_size
        self.ranges, self.default_weight = compute_case_ranges(function, root, switch)
        self.is_exhaustive = bool(self.ranges) and _is_unreachable(switch.edges[0].target)

    def build(self) -> None:
        sign_bit = 1 << _get_bit_width(self.function, self.root, self.switch) - 1
        if self.ranges:
            self.build_node(self.root, self.ranges, -sign_bit, sign_bit - 1)
        else:
            self.set_terminator(self.root, Jump(self.switch.edges[0]), [])

    def is_covered(self, ranges: list[CaseRange], low: int, high: int) -> bool:
        return self.is_exhaustive or sum(r.high - r.low + 1 for r in ranges) == high - low + 1

    def compute_weight(self, ranges: list[CaseRange]) -> int:
        default_share: int = mul(self.default_weight, len(ranges)) // len(self.ranges)
        return sum(r.weight for r in ranges) + default_share

    def build_edge(self, ranges: list[CaseRange], low: int, high: int) -> Edge:
        """Return an edge to a subtree that selects among `ranges`, for a value in [`low`,
        `high`]."""
        if len(ranges) == 1 and self.is_covered(ranges, low, high):
            return _copy_edge(ranges[0].edge)
        block = self.function.add_block("NodeBlock" if len(ranges) > 1 else "LeafBlock")
        self.build_node(block, ranges, low, high)
        return Edge(block)

    def build_node(self, block: Block, ranges: list[CaseRange], low: int, high: int) -> None:
        covered = self.is_covered(ranges, low, high)
        if len(ranges) == 1 and covered:
            self.set_terminator(block, Jump(_copy_edge(ranges[0].edge)), [])
        elif len(ranges) == 1:
            self.emit_range_test(block, ranges[0], low, high)
        elif self.get_size(ranges) <= self.max_size:
            self.emit_switch(block, ranges, covered)
        else:
            left, right = ranges[: len(ranges) // 2], ranges[len(ranges) // 2 :]
            pivot = right[0].low
            condition = self.switch.value  # An i1 is true if it is less than 0.
            if self.switch.type != "i1":
                condition = self.emit_operation(block, "Pivot", "icmp slt", condition, pivot)
            branch = Branch(
                condition,
                self.build_edge(left, low, pivot - 1),
                self.build_edge(right, pivot, high),
            )
            self.set_terminator(
                block, branch, [self.compute_weight(left), self.compute_weight(right)]
            )

    def emit_range_test(self, block: Block, case_range: CaseRange, low: int, high: int) -> None:
        value = self.switch.value
        if case_range.low == case_range.high:
            operation, bound = "icmp eq", case_range.low
        elif case_range.low == low:
            operation, bound = "icmp sle", case_range.high
        elif case_range.high == high:
            operation, bound = "icmp sge", case_range.low
        else:
            value = (
                self.emit_operation(block, "offset", "sub", value, case_range.low)
                if case_range.low
                else value
            )
            operation, bound = "icmp ule", case_range.high - case_range.low
        condition = self.emit_operation(block, "SwitchLeaf", operation, value, bound)
        branch = Branch(condition, _copy_edge(case_range.edge), _copy_edge(self.switch.edges[0]))
        self.set_terminator(
            block,
            branch,
            [case_range.weight, self.compute_weight([case_range]) - case_range.weight],
        )

    def emit_switch(self, block: Block, ranges: list[CaseRange], covered: bool) -> None:
        default = ranges[-1].edge if covered else self.switch.edges[0]
        explicit_ranges = ranges[:-1] if covered else ranges
        cases: list[str] = []
        edges = [_copy_edge(default)]
        weights = [self.compute_weight(ranges) - sum(r.weight for r in explicit_ranges)]
        for low, high, edge, weight in explicit_ranges:
            cases += map(str, range(low, high + 1))
            edges += (_copy_edge(edge) for _ in range(low, high + 1))
            weights += [weight // (high - low + 1)] * (high - low + 1)
        switch = Switch(self.switch.type, self.switch.value, cases, edges)
        switch.has_dense_cases = covered
        self.set_terminator(block, switch, weights)

    def emit_operation(
        self, block: Block, name_prefix: str, operation: str, value: str, constant: int
    ) -> str:
        name = self.function.create_unique_name(name_prefix)
        block.append(f"{name} = {operation} {self.switch.type} {value}, {constant}")
        return name

    def set_terminator(self, block: Block, terminator: Terminator, weights: list[int]) -> None:
        """Give `block` the `terminator`, with the switch's metadata and the branch `weights`."""
        metadata = terminator.metadata = dict(self.switch.metadata)
        profile = metadata.pop("prof", None)
        if profile and any(weights):
            metadata["prof"] = self.function.module.metadata.replace_branch_weights(
                profile, weights
            )
        block.terminator = terminator


def _copy_edge(edge: Edge) -> Edge:
    return Edge(edge.target, edge.args[:])
