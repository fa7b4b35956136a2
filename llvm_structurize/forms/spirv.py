r"""SPIR-V structured control flow, declared with LLVM's merge intrinsics.

    header:  call @llvm.spv.loop.merge(%exit, %latch, mask)       A conditional break or continue
      |  \                                                        needs no merge of its own, and
    body:  \ call @llvm.spv.selection.merge(%join, hint)          may end a loop's header.
     ...    \
    latch   exit                                                  LLVM drops a merge block that no
                                                                  edge reaches, so each has one.

The output is the subset of SPIR-V that naga, Tint and lavapipe all compile correctly. docs/spirv.md
lists the restrictions of each.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Final, NamedTuple, final

from ..analysis.side_effects import may_be_convergent
from ..ir import Block, Branch, Edge, Function, Jump, Module
from ..ir.errors import UnsupportedError
from ..ir.module import Backup
from ..structure.config import DEFAULT_CLONE_BUDGET, ArmOrder, FormFeatures, Limits, Ordering
from ..structure.trampoline import Task
from ..structure.tree import (
    Break,
    Code,
    Continue,
    End,
    If,
    Loop,
    Region,
    Repeat,
    Switch,
    collect_regions,
)
from ..transforms.aggregates import split_aggregate_params
from .form import Form, PassCallback, build_tree
from .lowering import UNRESOLVED, LoopBlocks, Lowering
from .nested_if_chains import MAX_UNROLLED_ITERATIONS, estimate_nesting_depth
from .normalize import (
    DROP_UNREACHABLE_EDGES,
    FINAL_PASSES,
    INITIAL_PASSES,
    LIMIT_CASES,
    LIMIT_TARGETS,
    LOWER_ILLEGAL_SWITCHES,
    SPLIT_AGGREGATES,
    get_structured_exit_passes,
)
from .unroll_hints import MAX_ESTIMATED_DEPTH, LoweredLoop, UnrollLimiter, get_loop_control

MAX_DEPTH = 1023
MAX_CASES = 16383
MAX_SELECTION_DEPTH: Final = 64
"""The default. SPIR-V allows more, but lavapipe gives wrong results past 80."""

_MIN_RETRY_DEPTH = 4

_SELECTION_MERGE: Final = "llvm.spv.selection.merge"
_LOOP_MERGE: Final = "llvm.spv.loop.merge"


@final
class _Merge:
    """A merge instruction, to be appended to `header` once all blocks exist."""

    def __init__(
        self, header: Block, merge_edge: Edge, latch: Block | None, hint: str | None
    ) -> None:
        self.header = header
        self.merge_edge = merge_edge
        """An edge to the merge block, which is known only once the edge has its target."""
        self.latch = latch
        self.hint = hint
        self.loop_control = [0]


class _Config(NamedTuple):
    """The settings of one attempt to build the region tree."""

    terminal_exits: bool
    clone_budget: int
    selection_depth: int
    loop_depth: int
    limits_unrolling: bool
    has_early_continue: bool


def lower_to_spirv(
    function: Function,
    callback: PassCallback | None = None,
    *,
    terminal_exits: bool = True,
    clone_budget: int = DEFAULT_CLONE_BUDGET,
    max_depth: int = MAX_SELECTION_DEPTH,
) -> bool:
    """Structure for SPIR-V, with merge and continue declarations."""
    depth = min(max(max_depth, 1), MAX_DEPTH)
    is_limit_raised = depth > MAX_SELECTION_DEPTH
    # If chains and nests are limited separately, but their depths add up in lavapipe.
    loop_depth = (
        depth * 6 // 5 if is_limit_raised else MAX_ESTIMATED_DEPTH - MAX_UNROLLED_ITERATIONS
    )
    config = _Config(
        terminal_exits,
        clone_budget,
        depth,
        loop_depth,
        limits_unrolling=not is_limit_raised,
        has_early_continue=True,
    )
    if _may_exceed_depth(function, config):
        root, config = _build_shallow_tree(function, config, callback)
    else:
        root, config = _build_portable_tree(function, config, callback)
    _create_form(config).lowering(function, root)
    return True


def _may_exceed_depth(function: Function, config: _Config) -> bool:
    return len(function.blocks) > config.loop_depth // 2


def _build_shallow_tree(
    function: Function, config: _Config, callback: PassCallback | None
) -> tuple[Region, _Config]:
    """Halve `config.selection_depth` until the tree's estimated depth is within the limit.

    Return the tree and its settings. Raises `UnsupportedError` if every attempt is too deep.
    """
    max_estimate = config.loop_depth + MAX_UNROLLED_ITERATIONS
    estimate = 0
    while True:
        backup = Backup(function)
        try:
            root, config = _build_portable_tree(function, config, callback)
        except UnsupportedError:
            if not estimate:
                raise
            break  # No tree satisfies the halved `selection_depth`.
        estimate = estimate_nesting_depth(root)
        if estimate <= max_estimate:
            backup.discard()
            return root, config
        backup.restore()
        if config.selection_depth <= _MIN_RETRY_DEPTH:
            break
        config = config._replace(selection_depth=config.selection_depth // 2)
    message = f"its loops and their tests may nest {estimate} deep once a driver has unrolled them"
    message += f", and the limit is {max_estimate}, which the option max-depth can raise"
    raise function.error(message, error_type=UnsupportedError)


def _build_portable_tree(
    function: Function, config: _Config, callback: PassCallback | None
) -> tuple[Region, _Config]:
    """Build the tree, and rebuild it with no early `continue` if one leaves two switches.

    Return the tree and its settings.
    """
    may_nest_switches = _may_exceed_depth(function, config) or any(
        block.terminator.opcode == "switch" for block in function.blocks
    )
    if config.has_early_continue and may_nest_switches:
        backup = Backup(function)
        root = build_tree(function, _create_form(config), callback)
        if not _continues_from_nested_switch(root):
            backup.discard()
            return root, config
        backup.restore()
        config = config._replace(has_early_continue=False)
    return build_tree(function, _create_form(config), callback), config


def _continues_from_nested_switch(root: Region) -> bool:
    """Return whether a `continue` leaves two switches, which Mesa's GLSL compiler miscompiles."""
    switch_counts = {root: 0}
    for region in collect_regions(root):
        count = switch_counts[region]
        if count > 1 and type(region.end) is Continue:
            return True
        for node in region.nodes:
            if not isinstance(node, Code):
                for inner in node.regions:
                    switch_counts[inner] = (
                        0 if type(node) is Loop else count + int(type(node) is Switch)
                    )
    return False


@lru_cache(maxsize=16)
def _create_form(config: _Config) -> Form:
    features = FormFeatures(
        has_structured_exits=True,
        breaks_through_switch=False,  # naga treats it as a break from the switch.
        reconverges_only_at_merges=True,
        is_continue_target=_is_continue_target,
        has_early_continue=config.has_early_continue,
    )
    spirv_passes = [
        DROP_UNREACHABLE_EDGES,
        SPLIT_AGGREGATES,
        LIMIT_TARGETS,
        LIMIT_CASES,
        *get_structured_exit_passes(config.terminal_exits),
    ]
    return Form(
        features,
        [LOWER_ILLEGAL_SWITCHES, *INITIAL_PASSES, *spirv_passes, *FINAL_PASSES],
        Ordering(ArmOrder.EXITING_FIRST, returns_in_loops=config.terminal_exits),
        Limits(
            config.clone_budget,
            MAX_CASES,
            MAX_DEPTH,
            config.selection_depth,
            max(config.selection_depth // 2, 2),
            logical_pointers=True,
            max_loop_depth=config.loop_depth,
        ),
        lambda function, root: _SpirvLowering(function, config.limits_unrolling).run(root),
    )


def _is_continue_target(block: Block, module: Module) -> bool:
    """Return whether `block` may be a continue target.

    Lanes need not reconverge at a continue target, so it must have no convergent call.
    """
    return type(block.terminator) in (Jump, Branch) and not may_be_convergent(block, module)


def _is_loop_exit_or_continue(end: End) -> bool:
    """Return whether `end` is a break from a loop or a continue.

    SPIR-V also allows a conditional break from a switch with no merge, but numba-vulkan rejects it.
    """
    return type(end) is Continue or (isinstance(end, Break) and type(end.target) is Loop)


class _SpirvLowering(Lowering):
    def __init__(self, function: Function, limits_unrolling: bool) -> None:
        super().__init__(function)
        self.limits_unrolling = limits_unrolling
        self.lowered_loops: list[LoweredLoop] = []
        """In postorder."""
        self.merges: list[_Merge] = []
        self.address_space = function.address_space
        self.pointer_type = f"ptr addrspace({self.address_space})" if self.address_space else "ptr"

    def run(self, root: Region) -> None:
        limiter = UnrollLimiter(root) if self.limits_unrolling else None
        super().run(root)
        if limiter:
            limiter.limit_unrolling(self.function, self.lowered_loops)
        split_aggregate_params(self.function)  # For the phis that the builder added.
        for merge in self.merges:
            merge.header.append(self.format_merge_call(merge))

    def get_block_order(self) -> list[Block]:
        """Return the structured order, since a block must follow its dominators."""
        return self.blocks

    def lower_if(self, node: If) -> Task[None]:
        is_bare_exit = [
            _is_loop_exit_or_continue(arm.end) and arm.has_no_code for arm in node.regions
        ]
        if not any(is_bare_exit) or self.get_selection_hint(node):
            yield from super().lower_if(node)
            return
        edges = [Edge(UNRESOLVED), Edge(UNRESOLVED)]
        self.terminate_block(Branch(node.condition, edges[0], edges[1]), node.origin)
        taken = is_bare_exit.index(True)
        # The builder puts each structured exit in a separate if.
        assert node.regions[1 - taken].has_no_code
        self.start_at_edges([edges[taken]], [])
        yield from self.lower_region(node.regions[taken])
        self.start_at_edges([edges[1 - taken]], [])

    def get_selection_hint(self, node: If | Switch) -> str | None:
        return node.origin.terminator.metadata.get("hlsl.controlflow.hint") if node.origin else None

    def get_selection_header(self) -> Block:
        is_loop_header = self.loops and self.current_block is self.loops[-1].header
        return (
            self.enter_block(self.create_block("body"))
            if is_loop_header
            else self.get_current_block()
        )

    def end_selection(self, header: Block, node: If | Switch, exit_edges: list[Edge]) -> None:
        self.merges.append(_Merge(header, exit_edges[0], None, self.get_selection_hint(node)))
        super().end_selection(header, node, exit_edges)

    def lower_repeat(self, end: Repeat) -> None:
        if end.condition is None and not self.breaks[self.loops[-1].node]:
            end.condition = "true"
        super().lower_repeat(end)

    def end_loop(self, preheader: Block, loop: LoopBlocks, exit_edges: list[Edge]) -> None:
        merge = _Merge(loop.header, exit_edges[0], loop.latch, loop.node.hint)
        merge.loop_control = get_loop_control(self.function.module, merge.hint)
        parent = self.loops[-1].node if self.loops else None
        lowered = LoweredLoop(loop.node, parent, loop.header, len(exit_edges), merge.loop_control)
        self.lowered_loops.append(lowered)
        self.merges.append(merge)
        super().end_loop(preheader, loop, exit_edges)

    def format_merge_call(self, merge: _Merge) -> str:
        module = self.function.module
        end = self.format_block_address(merge.merge_edge.target)
        if merge.latch:
            module.declare(_LOOP_MERGE, f"declare void @{_LOOP_MERGE}(...)")
            control = ", ".join([f"i32 {word}" for word in merge.loop_control])
            latch = self.format_block_address(merge.latch)
            return f"call void (...) @{_LOOP_MERGE}({end}, {latch}, {control})"
        callee = f"{_SELECTION_MERGE}.p{self.address_space}"
        module.declare(callee, f"declare void @{callee}({self.pointer_type}, i32 immarg)")
        # LLVM's back end turns the hint into the mask: 1 is DontFlatten and 2 is Flatten.
        hints = module.metadata.get_integers(merge.hint) if merge.hint else []
        hint = hints[0] if hints and hints[0] in (1, 2) else 0
        return f"call void @{callee}({end}, i32 {hint})"

    def format_block_address(self, block: Block) -> str:
        return f"{self.pointer_type} blockaddress(@{self.function.name}, %{block.name})"
