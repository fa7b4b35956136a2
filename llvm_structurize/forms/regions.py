"""The region tree as a form of IR, and as data for back ends that have no `goto`.

In the IR, each selection construct has one merge block, and each loop has one latch, which is its
only exiting block. A value leaves a construct only through a phi of the block that follows it.
"""

from __future__ import annotations

from typing import Final

from ..ir import Function
from ..structure.config import DEFAULT_CLONE_BUDGET, ArmOrder, FormFeatures, Limits, Ordering
from ..structure.tree import Region
from .form import Form, PassCallback, apply_form, build_tree
from .inputs import compute_inputs
from .lowering import Lowering
from .normalize import (
    FINAL_PASSES,
    INITIAL_PASSES,
    MERGE_EXITS,
    SPLIT_DUPLICATE_EDGES,
    get_structured_exit_passes,
)

_REGIONS: Final = Form(
    FormFeatures(has_explicit_outputs=True),
    [*INITIAL_PASSES, SPLIT_DUPLICATE_EDGES, MERGE_EXITS, *FINAL_PASSES],
    Ordering(),
    Limits(),
    lambda function, root: Lowering(function).run(root),
)


def lower_to_regions(function: Function, callback: PassCallback | None = None) -> bool:
    """Structure as nested selections and tail-tested loops, with explicit outputs."""
    return apply_form(function, _REGIONS, callback)


def region_tree(
    function: Function,
    *,
    jumps: bool = False,
    terminal_exits: bool = True,
    clone_budget: int = DEFAULT_CLONE_BUDGET,
) -> Region:
    """Return the body of `function` as a region tree. `function` is not modified.

    Without `jumps` there are only selection constructs and tail-tested loops, one return, and no
    cloning. With `jumps` there are also `Break`, `Continue` and `Return`, as in C: a `Break` exits
    the innermost loop or switch. `terminal_exits` and `clone_budget` apply only with `jumps`.
    """
    form = _REGIONS
    if jumps:
        form = Form(
            FormFeatures(
                has_structured_exits=True, breaks_through_switch=False, has_explicit_outputs=True
            ),
            [*INITIAL_PASSES, *get_structured_exit_passes(terminal_exits), *FINAL_PASSES],
            Ordering(ArmOrder.EXITING_FIRST, returns_in_loops=terminal_exits),
            Limits(clone_budget),
            form.lowering,
        )
    function = function.copy()
    declarations = dict(function.module.declarations)
    try:
        root = build_tree(function, form)
    finally:
        # Drop the declarations that were added for the copy.
        function.module.declarations = declarations
    compute_inputs(function, root)
    return root
