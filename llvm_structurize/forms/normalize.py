"""The normalization passes that prepare any CFG for the builder. Each form lists those it needs.

INITIAL_PASSES    run first in every form, and make the CFG reducible
...               the form's specific passes, which may move edges
FINAL_PASSES      run last in every form, fix the block order, and repair SSA for it
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, NamedTuple

from ..analysis.register_pressure import compute_if_chain_limits
from ..analysis.uniformity import Uniformity
from ..analysis.uniformity.coalescing import UniformityMode
from ..ir import Block, Return, Switch
from ..structure.flatten import FlattenOptions
from ..structure.state import StructurizerState
from ..structure.unstructured_edges import hoist_switch_merges, select_edges_to_clone
from ..transforms.aggregates import split_aggregate_params
from ..transforms.divergent_regions import normalize_divergent_regions
from ..transforms.irreducible import add_cycle_hubs
from ..transforms.loop_hints import detach_hints
from ..transforms.returns import merge_returns, unify_all_exits
from ..transforms.simplify_cfg import (
    remove_unreachable_edges,
    remove_untaken_exits,
    speculate_empty_arms,
)
from ..transforms.switches import limit_cases, limit_ranges, limit_targets, lower_illegal_switches
from ..transforms.tail_duplication import clone_for_edge, duplicate_tails
from ..transforms.token_uses import split_at_outer_tokens
from ..transforms.utils import (
    clear_synthetic_marks,
    isolate_terminating_calls,
    remove_dead_blocks,
    require_movable_edges,
)
from .annotations import strip_annotations

_MAX_LIGHT_NEST_PHIS: Final = 8
"""Outside loops, a value is live out of a nest only as the operand of a phi."""

_MAX_UNIFORM_CHAIN_LENGTH: Final = 2
"""Uniform branches need no lane masks, so the shortest path to each case is best."""

DEFAULT_FLATTEN_DEPTH: Final = 32
"""The depth above which a nest is flattened, in a form that sets no limit."""


class NormalizationPass(NamedTuple):
    name: str
    run: Callable[[StructurizerState], bool]
    """Returns whether it moved an edge or added a block, so that the analyses are stale."""


def _prepare_input(state: StructurizerState) -> bool:
    """Reject what no form can express, and strip the annotations of earlier passes."""
    require_movable_edges(state.function)
    strip_annotations(state.function)
    clear_synthetic_marks(state.function)
    return False


def _remove_dead_blocks(state: StructurizerState) -> bool:
    remove_dead_blocks(state.function, state.graph)
    return False


def _add_cycle_hubs(state: StructurizerState) -> bool:
    if state.graph.loops is None:
        state.hubs = set(add_cycle_hubs(state.function, state.graph))
    return bool(state.hubs)


def _detach_hints(state: StructurizerState) -> bool:
    state.loop_hints = detach_hints(state.graph, state.hubs)
    return False


def _close_divergent_regions(state: StructurizerState) -> bool:
    if state.uniformity_mode is UniformityMode.DISABLED:
        return False
    closed = normalize_divergent_regions(
        state.function, state.graph, dedicated_joins=state.features.has_structured_exits
    )
    state.has_closed_regions, state.region_joins = closed.has_regions, closed.joins
    if closed.is_changed and state.hubs:
        # The builder renumbers a hub's selector, which it can do only to constants.
        edges = [edge for block in state.function.blocks for edge in block.terminator.edges]
        state.hubs -= {e.target for e in edges if e.args and (e.args[0] or "%")[0] == "%"}
    return closed.is_changed


def _merge_exits(state: StructurizerState) -> bool:
    is_changed = unify_all_exits(state.function, state.graph)
    if is_changed and state.has_closed_regions:
        # The exit that was added to an infinite loop is a new exit of its divergent region.
        state.invalidate_analyses()
        _close_divergent_regions(state)
    return is_changed


def _find_switches(state: StructurizerState) -> list[Block]:
    blocks = state.graph.blocks
    return [b for b in blocks if isinstance(b.terminator, Switch) and b not in state.hubs]


def _lower_large_switches(state: StructurizerState) -> bool:
    switches = _find_switches(state)
    chain_lengths = (
        compute_if_chain_limits(state.graph, switches, state.ordering.max_if_chain_ranges)
        if switches
        else {}
    )
    if switches and state.features.preserves_uniform_branches:
        uniformity = Uniformity(state.function, state.graph)
        chain_lengths.update(
            {
                b: _MAX_UNIFORM_CHAIN_LENGTH
                for b in switches
                if not uniformity.is_divergent_branch(b)
            }
        )
    return limit_ranges(state.function, chain_lengths)


def _limit_cases(state: StructurizerState) -> bool:
    max_cases = state.limits.max_switch_cases
    return max_cases is not None and limit_cases(state.function, _find_switches(state), max_cases)


def _limit_targets(state: StructurizerState) -> bool:
    max_targets = state.limits.max_if_chain_length
    return max_targets is not None and limit_targets(
        state.function, _find_switches(state), max_targets
    )


def _limit_returns(state: StructurizerState) -> bool:
    max_returns = state.limits.max_if_chain_length
    return_count = sum([isinstance(block.terminator, Return) for block in state.graph.blocks])
    return max_returns is not None and return_count > max_returns and merge_returns(state.function)


def _split_duplicate_edges(state: StructurizerState) -> bool:
    """Split duplicate switch edges, since a case takes one set of arguments."""
    blocks = [block for block in state.function.blocks if isinstance(block.terminator, Switch)]
    return bool(_find_switches(state)) and state.function.split_duplicate_edges(blocks)


def _speculate_empty_arms(state: StructurizerState) -> bool:
    excluded = set(state.hubs)
    if state.features.preserves_uniform_branches:
        uniformity = Uniformity(state.function, state.graph)
        excluded.update([b for b in state.graph.blocks if not uniformity.is_divergent_branch(b)])
    return speculate_empty_arms(state.function, state.graph, state.uses, excluded)


def _duplicate_tails(state: StructurizerState) -> bool:
    return state.uniformity_mode is not UniformityMode.CONSERVATIVE and duplicate_tails(
        state.function, state.graph, state.clone_budget, state.region_joins
    )


def _place_switch_merges(state: StructurizerState) -> bool:
    virtual_edges = hoist_switch_merges(state.block_order)
    if virtual_edges:
        # A divergent branch must not become a break from a switch under uniform control.
        controlled = state.find_divergent_blocks()
        virtual_edges = [
            s for s in virtual_edges if s.predecessor in controlled or s.target not in controlled
        ]
    state.add_virtual_edges(
        [edge for edge in virtual_edges if edge.target not in state.region_joins]
    )
    return False


def _clone_blocks(state: StructurizerState) -> bool:
    function = state.function
    edges = (
        select_edges_to_clone(function, state.block_order, state.clone_budget)
        if state.clone_budget.percent
        else []
    )
    edges = [(source, edge) for source, edge in edges if edge.target not in state.region_joins]
    if any(len(edge.target.terminator.edges) > 1 for _, edge in edges):
        # A loop's exit test may define values that are used after the loop.
        state.repair_ssa(all_values=True)
    defining_blocks = [clone_for_edge(function, source, edge) for source, edge in edges]
    if state.repaired_blocks:
        state.repaired_blocks += defining_blocks
    return bool(edges)


def _flatten_deep_nests(state: StructurizerState) -> bool:
    depth = state.limits.max_selection_depth or DEFAULT_FLATTEN_DEPTH
    if len(state.block_order.blocks) <= depth:
        return False
    is_light = state.ordering.preserves_cheap_nests and all(
        len(block.params) <= _MAX_LIGHT_NEST_PHIS for block in state.function.blocks
    )
    state.flatten_nests(FlattenOptions(depth, only_in_loops=is_light))
    return False


def _repair_ssa(state: StructurizerState) -> bool:
    state.repair_ssa()
    return False


INITIAL_PASSES: Final = [
    NormalizationPass("admit", _prepare_input),
    NormalizationPass(
        "isolate-ending-calls", lambda state: isolate_terminating_calls(state.function)
    ),
    NormalizationPass("remove-dead-blocks", _remove_dead_blocks),
    NormalizationPass(
        "split-at-tokens",
        lambda state: split_at_outer_tokens(state.function, state.graph, state.uses),
    ),
    NormalizationPass("add-cycle-hubs", _add_cycle_hubs),
    NormalizationPass("detach-loop-hints", _detach_hints),
    NormalizationPass("close-divergent-pieces", _close_divergent_regions),
]
LOWER_ILLEGAL_SWITCHES: Final = NormalizationPass(
    "lower-odd-switches", lambda state: lower_illegal_switches(state.function)
)
LOWER_LARGE_SWITCHES: Final = NormalizationPass("lower-large-switches", _lower_large_switches)
DROP_UNTAKEN_EXITS: Final = NormalizationPass(
    "drop-untaken-exits", lambda state: remove_untaken_exits(state.graph)
)
SPLIT_AGGREGATES: Final = NormalizationPass(
    "split-aggregates", lambda state: split_aggregate_params(state.function)
)
DROP_UNREACHABLE_EDGES: Final = NormalizationPass(
    "drop-unreachable-edges", lambda state: remove_unreachable_edges(state.graph)
)
LIMIT_CASES: Final = NormalizationPass("limit-cases", _limit_cases)
LIMIT_TARGETS: Final = NormalizationPass("limit-targets", _limit_targets)
LIMIT_RETURNS: Final = NormalizationPass("limit-returns", _limit_returns)
SPLIT_DUPLICATE_EDGES: Final = NormalizationPass("separate-twin-edges", _split_duplicate_edges)
MERGE_EXITS: Final = NormalizationPass("merge-exits", _merge_exits)
SPECULATE_EMPTY_ARMS: Final = NormalizationPass("speculate-empty-arms", _speculate_empty_arms)
DUPLICATE_TAILS: Final = NormalizationPass("copy-tails", _duplicate_tails)
PLACE_SWITCH_MERGES: Final = NormalizationPass("end-switches", _place_switch_merges)
CLONE_BLOCKS: Final = NormalizationPass("clone-blocks", _clone_blocks)
FINAL_PASSES: Final = [
    NormalizationPass("cut-deep-nests", _flatten_deep_nests),
    NormalizationPass("repair-ssa", _repair_ssa),
]


def get_structured_exit_passes(terminal_exits: bool) -> list[NormalizationPass]:
    """Return the passes that avoid flags in a form with break, continue and return."""
    tail_passes = [DUPLICATE_TAILS] if terminal_exits else []
    return [SPLIT_DUPLICATE_EDGES, *tail_passes, LIMIT_RETURNS, PLACE_SWITCH_MERGES, CLONE_BLOCKS]
