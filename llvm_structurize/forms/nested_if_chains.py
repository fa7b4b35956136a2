"""An upper estimate of how deep a tree's ifs nest in lavapipe, after its optimizer has run.

It has no switch, `continue` or early return, and makes each an if with all that follows as its
else. It does the same to the breaks of a loop that it unrolls, or that it proves to run once:

    if (a) return;                  if (!a) {
    if (b) return;         =>         if (!b) {
    switch (x) { A; B; C }              if (x == 0) A; else if (x == 1) B; else if (x == 2) C;
                                    } }

    for (i = 0; i < 2; i++) {       if (!c(0)) { D(0);
      if (c(i)) break;     =>         if (!c(1)) { D(1);
      D(i); }                       } }

Trip counts are unknown here, so any loop may be of either kind. O(n) in the size of the tree.
"""

from __future__ import annotations

from typing import Final, final

from ..structure.tree import Break, Code, Continue, Loop, Region, Return, Switch, collect_regions

MAX_UNROLLED_ITERATIONS: Final = 32
"""The limit for a loop that has no unroll hint. Each iteration can add a level."""


@final
class _Summary:
    """The nesting depths and exits of a region, or of all regions of a construct."""

    def __init__(self) -> None:
        self.depth = 0
        self.depth_in_loop = 0
        """The depth of only the code that is inside a loop, or 0 if there is no loop."""
        self.levels: list[int] = []
        """For each construct in the region, how many levels deeper its regions are nested."""
        self.returns = False
        self.ends_iteration = False
        """Whether it has a `break` or `continue` of the enclosing loop."""

    def add_nested(self, inner: _Summary, level: int) -> None:
        """Include `inner`, which is nested `level` levels deeper."""
        self.depth = max(self.depth, level + inner.depth)
        if inner.depth_in_loop:
            self.depth_in_loop = max(self.depth_in_loop, level + inner.depth_in_loop)
        self.returns = self.returns or inner.returns
        self.ends_iteration = self.ends_iteration or inner.ends_iteration


def estimate_nesting_depth(root: Region) -> int:
    """Return the estimate for `root`. Each loop counts as at least one level.

    It allows for one unrolled loop in each nest. The caller must prevent or count any others.
    """
    summary = _summarize_regions(collect_regions(root))[root]
    unrolled = summary.depth_in_loop + MAX_UNROLLED_ITERATIONS if summary.depth_in_loop else 0
    return max(summary.depth, unrolled)


def estimate_loop_depths(root: Region) -> dict[Loop, int]:
    """Return for each loop the depth in `root` of its deepest code, if no loop is unrolled."""
    regions = collect_regions(root)
    summaries = _summarize_regions(regions)
    region_depths = {root: 0}
    loop_depths: dict[Loop, int] = {}
    for region in regions:
        constructs = [node for node in region.nodes if not isinstance(node, Code)]
        for node, level in zip(constructs, summaries[region].levels):
            depth = region_depths[region] + level
            for inner in node.regions:
                region_depths[inner] = depth
            if isinstance(node, Loop):
                loop_depths[node] = depth + max(1, *[summaries[r].depth for r in node.regions])
    return loop_depths


def _summarize_regions(regions: list[Region]) -> dict[Region, _Summary]:
    """Return the summary of each of `regions`, which are in preorder."""
    bodies = {node.body for region in regions for node in region.nodes if isinstance(node, Loop)}
    summaries: dict[Region, _Summary] = {}
    for region in reversed(regions):
        summaries[region] = _summarize_region(region, summaries, is_loop_body=region in bodies)
    return summaries


def _summarize_region(
    region: Region, summaries: dict[Region, _Summary], *, is_loop_body: bool
) -> _Summary:
    """Return the summary of `region`, given `summaries` of the regions inside it."""
    summary, end = _Summary(), region.end
    summary.returns = type(end) is Return
    is_loop_break = isinstance(end, Break) and type(end.target) is Loop
    summary.ends_iteration = is_loop_break or type(end) is Continue
    level = 0
    for node in region.nodes:
        if isinstance(node, Code):
            continue
        construct = _Summary()
        construct_levels = (
            len(node.cases) if isinstance(node, Switch) else int(type(node) is not Loop)
        )
        for inner in node.regions:
            construct.add_nested(summaries[inner], construct_levels)
        if isinstance(node, Loop):
            construct.depth_in_loop = construct.depth = max(construct.depth, 1)
            construct.ends_iteration = False
        # A loop is one level for the loops inside it, even with no exit test before them.
        outer_levels = max(level, 1) if is_loop_body and construct.depth_in_loop else level
        summary.add_nested(construct, outer_levels)
        summary.levels.append(outer_levels + construct_levels)
        level += construct.returns or construct.ends_iteration
    return summary
