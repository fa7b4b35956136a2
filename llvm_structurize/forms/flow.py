r"""Flow form, for the AMDGPU back end: sequence, if-then and do-while.

  header              header
   /  \                |  \            An else is a second if, whose Flow block branches on
then  else     =>      | then          phi i1 [ true, %header ], [ false, %then ].
   \  /                |  /
   join                Flow -> else -> join

With `skip_uniform_regions`, a uniform branch keeps its edges instead, and is marked as uniform.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Final

from ..analysis.cfg import ControlFlowGraph
from ..analysis.uniformity import Uniformity
from ..analysis.uniformity.lane_masks import UNIFORM_METADATA
from ..ir import Block, Edge, Function
from ..structure.config import (
    DEFAULT_MAX_FLAGS,
    DEFAULT_MAX_IF_CHAIN_RANGES,
    ArmOrder,
    FormFeatures,
    Limits,
    Ordering,
)
from ..structure.tree import Construct, Goto, If, Label, Loop, Region, Switch
from ..transforms.exit_flags import find_data_values, widen_exit_flags
from ..transforms.isolate_branches import isolate_uniform_branches
from ..transforms.loop_hints import LoopHints, attach_hints
from . import normalize
from .form import Form, PassCallback, apply_form
from .lowering import LoopBlocks, Lowering

_NORMALIZATION_PASSES: Final = [
    *normalize.INITIAL_PASSES,
    normalize.DROP_UNTAKEN_EXITS,
    normalize.LOWER_LARGE_SWITCHES,
    normalize.MERGE_EXITS,
    normalize.SPECULATE_EMPTY_ARMS,
    *normalize.FINAL_PASSES,
]

_MAX_RETRIES: Final = 3
"""The last retry also structurizes the uniform branches."""


def lower_to_flow(
    function: Function,
    callback: PassCallback | None = None,
    *,
    skip_uniform_regions: bool = False,
    else_first: bool = False,
    max_flags: int = DEFAULT_MAX_FLAGS,
    loop_selector: bool = False,
    switch_row: int = DEFAULT_MAX_IF_CHAIN_RANGES,
) -> bool:
    """Structure for AMDGPU, with Flow blocks and predicate phis. See `Ordering`."""
    form = _create_form(skip_uniform_regions, else_first, max_flags, loop_selector, switch_row)
    data_values = find_data_values(function) if loop_selector else None
    apply_form(function, form, callback)
    if data_values is not None:
        widen_exit_flags(function, data_values)
    # Under divergent control, the new phis can prevent the analysis from proving a condition
    # uniform. A verifier could not distinguish its mark from a stale one, so retry to give that
    # branch a lane mask.
    retry_count = 0
    while skip_uniform_regions and _has_unprovable_mark(function):
        retry_count += 1
        skip_uniform_regions = retry_count < _MAX_RETRIES
        form = _create_form(skip_uniform_regions, else_first, max_flags, loop_selector, switch_row)
        apply_form(function, form)
    return True


def _has_unprovable_mark(function: Function) -> bool:
    """Return whether a branch is marked as uniform, but may be divergent by the analysis."""
    marked = [block for block in function.blocks if UNIFORM_METADATA in block.terminator.metadata]
    return bool(marked) and any(map(Uniformity(function).is_divergent_branch, marked))


@lru_cache(maxsize=16)
def _create_form(
    skip_uniform_regions: bool,
    else_first: bool,
    max_flags: int,
    loop_selector: bool,
    switch_row: int,
) -> Form:
    return Form(
        FormFeatures(has_else=False, preserves_uniform_branches=skip_uniform_regions),
        _NORMALIZATION_PASSES,
        Ordering(
            ArmOrder.MIN_REGISTER_PRESSURE,
            else_first=else_first,
            max_flags=max_flags,
            loop_selector=loop_selector,
            max_if_chain_ranges=switch_row,
            preserves_cheap_nests=True,
        ),
        Limits(),
        lambda function, root: _FlowLowering(function).run(root),
    )


class _FlowLowering(Lowering):
    """The base lowering, extended with the gotos of uniform branches."""

    def __init__(self, function: Function) -> None:
        super().__init__(function, "Flow")
        self.gotos: dict[Construct, list[Edge]] = {}
        self.has_uniform_if = False
        self.selection_headers: list[Block] = []
        """The headers of the ifs that have a join."""
        self.hints: LoopHints = {}
        """The hints of the loops whose back edges are gotos, and that have no unique latch."""
        self.single_goto: Edge | None = None

    def run(self, root: Region) -> None:
        super().run(root)
        if self.hints:
            attach_hints(ControlFlowGraph(self.function), self.hints)
        isolate_uniform_branches(self.function)

    def get_block_order(self) -> list[Block]:
        """Return an order in which each join follows its header, or the if costs an instruction."""
        if self.has_uniform_if and not self.selection_headers:
            # The back end derives the polarity of a scalar compare from the order of the blocks.
            return self.get_source_order()
        ordered = super().get_block_order()
        if ordered is self.blocks:
            return ordered
        index = {block: order_index for order_index, block in enumerate(ordered)}
        is_valid_order = all(
            index[header] < index[header.terminator.edges[1].target]
            for header in self.selection_headers
        )
        return ordered if is_valid_order else self.blocks

    def end_selection(self, header: Block, node: If | Switch, edges: list[Edge]) -> None:
        if isinstance(node, If) and node.is_uniform:
            self.has_uniform_if = True
            header.terminator.metadata[UNIFORM_METADATA] = self.function.module.metadata.node()
        else:
            self.selection_headers.append(header)
        super().end_selection(header, node, edges)

    def lower_goto(self, end: Goto) -> None:
        assert end.target
        self.gotos.setdefault(end.target, []).append(self.create_exit_edge(end.values))

    def lower_label(self, node: Label) -> None:
        """Lower `node` to a block, since a uniform branch may not target a divergent join."""
        self.lower_terminator(node.previous_end)
        edges = self.gotos.pop(node)
        self.single_goto = edges[0] if len(edges) == 1 else None
        self.start_at_edges(edges, node.outputs, ends_construct=True)

    def enter_loop(self, node: Loop) -> Edge:
        if self.unresolved_edges and self.unresolved_edges[0] is self.single_goto:
            self.ends_construct = False
        return super().enter_loop(node)

    def end_loop(self, preheader: Block, loop: LoopBlocks, edges: list[Edge]) -> None:
        for edge in self.gotos.pop(loop.node, []):
            edge.target = loop.header
        if loop.node.hint and not edges:
            self.hints[loop.header] = loop.node.hint
        super().end_loop(preheader, loop, edges)
