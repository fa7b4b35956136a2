"""Keep a function together with the analyses that its normalization passes share."""

from __future__ import annotations

from ..analysis.cfg import ControlFlowGraph, VirtualEdge
from ..analysis.constraints import get_phi_rules
from ..analysis.convergence_tokens import clamp_virtual_edges, find_tokens
from ..analysis.def_use import UseIndex
from ..analysis.side_effects import may_be_convergent
from ..analysis.uniformity import Uniformity
from ..analysis.uniformity.coalescing import get_uniformity_mode
from ..ir import Block, Function
from ..transforms.loop_hints import LoopHints
from ..transforms.ssa import repair_ssa
from ..transforms.tail_duplication import CloneBudget
from ..transforms.utils import remove_dead_blocks
from .block_order import BlockOrder, compute_block_order
from .config import FormFeatures, Limits, Ordering
from .flatten import FlattenOptions, flatten_nests


class StructurizerState:
    """A function during normalization, with its form's configuration and its cached analyses.

    A pass that redirects an edge or adds a block must call `invalidate_analyses`.
    """

    def __init__(
        self, function: Function, features: FormFeatures, ordering: Ordering, limits: Limits
    ) -> None:
        self.function = function
        self.features = features
        self.ordering = ordering
        self.limits = limits
        self.phi_rules = get_phi_rules(function, logical_pointers=limits.logical_pointers)
        self.clone_budget = CloneBudget(function, limits.clone_budget)
        self.graph = ControlFlowGraph(function)
        self.uses = UseIndex(function)
        self.hubs: set[Block] = set()
        """The headers that were inserted for irreducible cycles."""
        self.uniformity_mode = get_uniformity_mode(function)
        self.has_closed_regions = False
        """Whether a divergent region must keep its single exit, to preserve uniformity."""
        self.region_joins: set[Block] = set()
        """The blocks at which those regions end, in a form with structured exits."""
        self.loop_hints: LoopHints = {}
        self.repaired_blocks: list[Block] = []
        """The blocks that reference a synthetic phi from SSA repair."""
        self._virtual_edges: list[VirtualEdge] = []
        self._block_order: BlockOrder | None = None

    def invalidate_analyses(self) -> None:
        """Discard the cached analyses, and remove the blocks that have become unreachable."""
        self.graph = ControlFlowGraph(self.function)
        remove_dead_blocks(self.function, self.graph)
        self.uses = UseIndex(self.function)
        self._block_order = None

    @property
    def block_order(self) -> BlockOrder:
        """The block order, computed on demand. The CFG must be reducible."""
        if self._block_order is None:
            if (
                self.features.reconverges_only_at_merges
                and self.graph.headers
                and not self._has_convergent_call()
            ):
                # Avoid scanning every block for convergent calls on each recomputation.
                self.features = self.features._replace(reconverges_only_at_merges=False)
            self._block_order = compute_block_order(
                self.function,
                self.graph,
                self.uses,
                self.features,
                self.ordering,
                self.limits,
                self.hubs,
                self._virtual_edges,
            )
        return self._block_order

    def _has_convergent_call(self) -> bool:
        return any(may_be_convergent(block, self.function.module) for block in self.graph.blocks)

    def add_virtual_edges(self, virtual_edges: list[VirtualEdge]) -> None:
        if virtual_edges:
            self._virtual_edges += virtual_edges
            self._block_order = None

    def flatten_nests(self, options: FlattenOptions) -> None:
        """Flatten the deep nests of the block order. The caller must then call `repair_ssa`."""
        has_structured_exits = self.features.has_structured_exits
        virtual_edges = flatten_nests(
            self.block_order, options, has_structured_exits=has_structured_exits
        )
        if virtual_edges and (divergent_blocks := self.find_divergent_blocks()):
            virtual_edges = flatten_nests(
                self.block_order,
                options,
                divergent_blocks,
                has_structured_exits=has_structured_exits,
            )
        if virtual_edges and (tokens := find_tokens(self.function, self.graph, self.uses)):
            virtual_edges = clamp_virtual_edges(self.graph, tokens, virtual_edges)
        self.add_virtual_edges(virtual_edges)

    def find_divergent_blocks(self) -> set[Block]:
        """Return the blocks under divergent control, or an empty set unless `has_closed_regions`.

        This runs the uniformity analysis, which is expensive.
        """
        if not self.has_closed_regions:
            return set()
        return set(filter(Uniformity(self.function, self.graph).is_controlled, self.graph.blocks))

    def repair_ssa(self, *, all_values: bool = False) -> None:
        """Add the phis that make each definition reach its uses in the current block order.

        See `repair_ssa`, which also defines `all_values`.
        """
        all_values = all_values or self.features.has_explicit_outputs
        repaired = repair_ssa(
            self.function, self.block_order, self.uses, self.phi_rules, all_values=all_values
        )
        if repaired:
            self.repaired_blocks += repaired
            self.uses = UseIndex(self.function)
