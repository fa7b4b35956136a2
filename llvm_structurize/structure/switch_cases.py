"""Select the successors of each switch that are placed inside it, as its cases.

A successor is a case if the switch is its only predecessor. Any other successor follows the switch
and is reached by a `break`, so no case falls through.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Container

from ..analysis.rpo_index import NO_RPO_INDEX, RPOIndex
from ..analysis.side_effects import may_be_convergent
from ..ir import Module
from .config import FormFeatures
from .sibling_order import SiblingOrder


class SwitchCases:
    """The successors of each switch that are placed inside it, as its cases.

    Call `select_cases` on inner switches first, so that no block is scanned twice for convergent
    calls.
    """

    def __init__(
        self,
        siblings: SiblingOrder,
        features: FormFeatures,
        module: Module,
        postponed: Container[RPOIndex],
    ) -> None:
        self.cases_by_switch: dict[RPOIndex, list[RPOIndex]] = {}
        self.merging_at_case: list[RPOIndex] = []
        """The switches without a join, in which a former case serves as the merge block."""
        self._siblings = siblings
        self._graph = siblings.graph
        self._features = features
        self._module = module
        self._postponed = postponed
        self._convergent_cache: dict[RPOIndex, bool] = {}

    def select_cases(self, switch: RPOIndex) -> None:
        """Select the cases of `switch`, and move them to the front of its children."""
        siblings, graph, features = self._siblings, self._graph, self._features
        children = siblings.children[switch]
        inner_children = sorted([c for c in children if not siblings.is_after_loop(switch, c)])
        exits = [child for child in children if siblings.is_after_loop(switch, child)]
        edge_counts = Counter(graph.successors[switch])
        cases = [
            c
            for c in inner_children
            if c in edge_counts
            and c not in self._postponed
            and graph.has_unique_forward_predecessor(c)
        ]
        if features.reconverges_only_at_merges:
            # Lanes with different switch values may stay diverged, even in the same case.
            default = graph.successors[switch][0]
            multi_value = {case for case in cases if edge_counts[case] > 1 or case == default}
            cases = [
                case
                for case in cases
                if not (case in multi_value and self._may_be_convergent(case))
            ]
        needs_join = features.has_structured_exits and features.requires_switch_merge
        if needs_join and cases and not self._has_join(switch, inner_children, cases):
            self._use_case_as_merge(switch, cases)
        enclosed = set(cases)
        siblings.children[switch] = cases + [c for c in inner_children if c not in enclosed] + exits
        self.cases_by_switch[switch] = cases

    def _has_join(
        self, switch: RPOIndex, inner_children: list[RPOIndex], cases: list[RPOIndex]
    ) -> bool:
        """Return whether some edge reaches the end of `switch`, regardless of `cases`."""
        if (
            set(inner_children)
            - set(cases)
            - {self._siblings.continue_targets.get(switch, NO_RPO_INDEX)}
        ):
            return True
        others = set(self._graph.successors[switch]) - set(cases)
        return not all(self._is_structured_exit(switch, target) for target in others)

    def _is_structured_exit(self, predecessor: RPOIndex, target: RPOIndex) -> bool:
        """Return whether the edge `predecessor` -> `target` is a loop's `break` or `continue`."""
        loops = self._siblings.loops
        if loops.find_outermost_exited_loop(predecessor, target) != NO_RPO_INDEX:
            return self._features.breaks_through_switch
        return (
            target <= predecessor
            or self._siblings.continue_targets.get(loops.parent_loop[target]) == target
        )

    def _use_case_as_merge(self, switch: RPOIndex, cases: list[RPOIndex]) -> None:
        """Remove from `cases` the block that becomes the merge block of `switch`.

        That is the only case that falls through, or the largest case if none does. If several fall
        through, nothing is removed.
        """
        siblings = self._siblings
        fallthrough_cases = [case for case in cases if siblings.has_fallthrough(case)]
        if len(fallthrough_cases) <= 1:
            cases.remove(
                fallthrough_cases[0]
                if fallthrough_cases
                else max(cases, key=siblings.subtree_sizes.__getitem__)
            )
            self.merging_at_case.append(switch)

    def _may_be_convergent(self, root: RPOIndex) -> bool:
        """Return whether the subtree of `root` contains a call that may be convergent."""
        is_convergent, worklist = False, [root]
        while worklist and not is_convergent:
            node = worklist.pop()
            if node in self._convergent_cache:
                is_convergent = self._convergent_cache[node]
            else:
                is_convergent = may_be_convergent(self._graph.blocks[node], self._module)
                worklist += self._siblings.children[node]
        self._convergent_cache[root] = is_convergent
        return is_convergent
