"""Verifies the structured control flow of SPIR-V 1.6, section 2.11, and maximal reconvergence.

Dominance here is *structural*: it also follows each header's merge and continue edges. Every
diagnostic begins with the name of its rule. A structurally unreachable block is in no construct,
and is subject only to the rules that spirv-val applies to it.
"""

from __future__ import annotations

from ..ir import Block, Branch, Function, Jump, Opaque, Switch
from .merges import Merge, parse_merges
from .spirv_cases import verify_fall_through
from .spirv_dominance import Successors, compute_dominators, compute_reverse_postorder
from .tokens import verify_token_uses
from .violation import Violation

_MAX_DEPTH, _MAX_PAIRS = 1023, 16383


class _Construct:
    """A selection, switch, case, loop or continue construct."""

    def __init__(self, kind: str, entry: Block, merge: Merge, parent: _Construct | None) -> None:
        self.kind = kind
        self.entry = entry
        self.merge = merge
        self.depth: int = (parent.depth if parent else 0) + (kind != "case")
        inherits = parent if kind in ("selection", "switch", "case") else None
        self.loop: _Construct | None = self if kind in ("loop", "continue") else None
        self.loop = self.loop or (inherits and inherits.loop)
        self.switch: Merge | None = merge if kind in ("switch", "case") else None
        self.switch = self.switch or (inherits.switch if inherits else None)
        self.in_continue: bool = kind == "continue" or bool(parent and parent.in_continue)


def verify_spirv(function: Function) -> None:
    """Raise `Violation` unless `function` satisfies SPIR-V's structured control flow rules."""
    merges = parse_merges(function)
    structural = {block: block.successors for block in function.blocks}
    for header, merge in merges.items():
        structural[header] += filter(None, (merge.merge, merge.continue_target))
    rpo_index = compute_reverse_postorder(function.blocks[:1], structural)
    _verify_terminators(function, merges)
    _verify_back_edges(function, merges, structural, rpo_index)
    _verify_selections(rpo_index, merges)
    constructs = _ConstructVerifier(merges, structural, rpo_index)
    constructs.verify_constructs()
    _verify_predecessors(function, merges)
    _verify_block_order(function)
    verify_token_uses(function, constructs.is_outside_loop_of)


def _verify_terminators(function: Function, merges: dict[Block, Merge]) -> None:
    header_by_merge: dict[Block, Block] = {}
    for block in function.blocks:
        terminator, merge = block.terminator, merges.get(block)
        if isinstance(terminator, Opaque):
            raise Violation(block, f"[terminator] ends in '{terminator.opcode}'")
        if isinstance(terminator, Switch) and len(terminator.cases) > _MAX_PAIRS:
            raise Violation(block, f"[limit] is a switch with over {_MAX_PAIRS} pairs")
        if isinstance(terminator, Branch) and block.successors[0] is block.successors[1]:
            raise Violation(block, "[two-targets] has the same true and false successor")
        if merge is None:
            continue
        if not isinstance(terminator, Branch | Jump if merge.continue_target else Branch | Switch):
            raise Violation(
                block, "[terminator] has a merge call that is invalid for its terminator"
            )
        if merge.merge is merge.continue_target:
            raise Violation(block, "[continue] has one block as merge and continue target")
        if merge.merge is block and merge.continue_target:
            raise Violation(block, "[merge] is its own merge block")
        if header_by_merge.setdefault(merge.merge, block) is not block:
            raise Violation(block, f"[merge] shares %{merge.merge.name} with another header")


def _verify_back_edges(
    function: Function,
    merges: dict[Block, Merge],
    structural: Successors,
    rpo_index: dict[Block, int],
) -> None:
    for header, merge in merges.items():
        if merge.continue_target in rpo_index and header not in rpo_index:
            raise Violation(header, "[continue] is never reached, but its continue target is")
    if len(rpo_index) < len(function.blocks):
        edge_targets = {target for targets in structural.values() for target in targets}
        rpo_index = compute_reverse_postorder(
            sorted(function.blocks, key=edge_targets.__contains__), structural
        )
    headers = {header for header, merge in merges.items() if merge.continue_target}
    for block in rpo_index:
        for target in block.successors:
            if rpo_index[target] <= rpo_index[block] and target not in headers:
                message = f"[back-edge] branches back to %{target.name}, which declares no loop"
                raise Violation(block, message)


def _verify_selections(reachable: dict[Block, int], merges: dict[Block, Merge]) -> None:
    declared = {b for block in reachable if (m := merges.get(block)) for b in m[1:3]}
    # The specification does not name a conditional fall-through, but spirv-val accepts one.
    declared.update(c for b in reachable if isinstance(b.terminator, Switch) for c in b.successors)
    for block in reachable:
        if block in merges and merges[block].continue_target is None:
            continue
        if isinstance(block.terminator, Switch):
            raise Violation(block, "[selection] is a switch with no selection merge")
        if isinstance(block.terminator, Branch) and declared.isdisjoint(block.successors):
            raise Violation(block, "[selection] branches with no merge, break or continue")


def _verify_predecessors(function: Function, merges: dict[Block, Merge]) -> None:
    allowed: set[Block | None] = set()
    for merge in merges.values():
        allowed.update(merge[:3] if merge.continue_target else [merge.merge])
    for block in function.blocks:
        if isinstance(block.terminator, Switch):
            allowed.update(block.successors)
    first_predecessor: dict[Block, Block] = {}
    for block in function.blocks:
        for target in block.successors:
            if first_predecessor.setdefault(target, block) is not block and target not in allowed:
                raise Violation(target, "[reconvergence] is a join that no header declares")


def _verify_block_order(function: Function) -> None:
    successors = {block: block.successors for block in function.blocks}
    index = {block: block_index for block_index, block in enumerate(function.blocks)}
    for block, dominator in compute_dominators(
        compute_reverse_postorder(function.blocks[:1], successors), successors
    ).items():
        if index[dominator] > index[block]:
            raise Violation(block, f"[order] is listed before its dominator %{dominator.name}")


class _ConstructVerifier:
    """Assigns each block to its construct, and verifies the edges between constructs."""

    def __init__(
        self, merges: dict[Block, Merge], structural: Successors, rpo_index: dict[Block, int]
    ) -> None:
        self.rpo_index = rpo_index
        self.merges = {block: merges[block] for block in rpo_index if block in merges}
        self.dominator = compute_dominators(rpo_index, structural)
        self.parent_construct: dict[Block, _Construct | None] = {}
        """The innermost construct of each block, excluding one that it is the header of."""
        self.innermost_construct: dict[Block, _Construct | None] = {}
        self.latches: dict[Block, Block] = {}
        self.fall_throughs: dict[Block, dict[Block, set[Block]]] = {}

    def verify_constructs(self) -> None:
        self.verify_headers()
        cases = {header: set(header.successors) for header in self.merges}
        for block in self.rpo_index:
            self.assign_construct(block, cases)
        for block in self.rpo_index:
            for target in block.successors:
                self.verify_edge(block, target)
        for header, merge in self.merges.items():
            if merge.continue_target and header not in self.latches:
                raise Violation(header, "[back-edge] declares a loop that has no back edge")
            if header in self.fall_throughs:
                verify_fall_through(header, self.fall_throughs[header])

    def is_outside_loop_of(self, defining_block: Block, user: Block) -> bool:
        if user not in self.rpo_index or not (
            defining_loop := self.get_loop_header(self.innermost_construct[defining_block])
        ):
            return False
        header = self.get_loop_header(self.innermost_construct[user])
        while header and header is not defining_loop:
            header = self.get_loop_header(self.parent_construct[header])
        return header is None

    def get_loop_header(self, construct: _Construct | None) -> Block | None:
        return construct.loop.merge.header if construct and construct.loop else None

    def verify_headers(self) -> None:
        for header, merge in self.merges.items():
            for role, block in (("merge", merge.merge), ("continue", merge.continue_target)):
                if block is None or (role == "continue" and block is header):
                    continue
                if self.dominator.get(block) is not header:
                    raise Violation(header, f"[{role}] does not strictly dominate %{block.name}")
            if not isinstance(header.terminator, Switch):
                continue
            for case in header.successors:
                if self.dominator.get(case) is not header:
                    raise Violation(header, f"[case] does not dominate its case %{case.name}")

    def assign_construct(self, block: Block, cases: dict[Block, set[Block]]) -> None:
        dominator = self.dominator.get(block)
        construct = self.innermost_construct[dominator] if dominator else None
        if dominator and (merge := self.merges.get(dominator)):
            if block is merge.merge:
                construct = self.parent_construct[dominator]
            elif block is merge.continue_target:
                construct = _Construct("continue", block, merge, self.parent_construct[dominator])
            elif isinstance(dominator.terminator, Switch) and block in cases[dominator]:
                construct = _Construct("case", block, merge, construct)
        self.parent_construct[block] = construct
        if merge := self.merges.get(block):
            kind = "switch" if isinstance(block.terminator, Switch) else "selection"
            if merge.continue_target:
                kind = "continue" if merge.continue_target is block else "loop"
            construct = _Construct(kind, block, merge, construct)
        self.innermost_construct[block] = construct
        if construct and construct.depth - (block in self.merges) > _MAX_DEPTH:
            raise Violation(block, f"[limit] is nested over {_MAX_DEPTH} deep")
        if construct and construct.in_continue and not block.successors:
            raise Violation(block, "[continue] exits the function from a continue construct")

    def verify_edge(self, predecessor: Block, target: Block) -> None:
        construct = self.innermost_construct[predecessor]
        if self.rpo_index[target] <= self.rpo_index[predecessor]:
            self.verify_back_edge(predecessor, target, construct)
        elif construct and construct.kind == "switch" and predecessor is construct.entry:
            pass
        elif self.parent_construct[target] is not construct and not self.is_exit(
            predecessor, target, construct
        ):
            raise Violation(
                predecessor, f"[exit] branch to %{target.name} is not a structured exit"
            )

    def verify_back_edge(
        self, predecessor: Block, header: Block, construct: _Construct | None
    ) -> None:
        if not (construct and construct.kind == "continue" and construct.merge.header is header):
            message = f"[back-edge] branches to %{header.name} from outside its continue construct"
            raise Violation(predecessor, message)
        if self.latches.setdefault(header, predecessor) is not predecessor:
            raise Violation(predecessor, f"[back-edge] is a second back edge to %{header.name}")
        if construct.entry is header and predecessor is not header:
            # The header's merge edge avoids every other block, so none post-dominates it.
            raise Violation(header, "[continue] is its own continue target, but not its own latch")

    def is_exit(self, predecessor: Block, target: Block, construct: _Construct | None) -> bool:
        if construct is None:
            return False
        loop, target_construct = construct.loop, self.parent_construct[target]
        if loop and loop.kind == "continue" and target is loop.merge.merge:
            # Only the back-edge block may leave, since it must post-dominate the continue target.
            return construct is loop and loop.merge.header in predecessor.successors
        if loop and loop.kind == "loop" and target in loop.merge[1:3]:
            return True
        if target is construct.merge.merge or (
            construct.switch and target is construct.switch.merge
        ):
            return True
        is_case = (
            target_construct
            and target_construct.kind == "case"
            and target_construct.entry is target
        )
        if (
            is_case
            and target_construct
            and construct.kind == "case"
            and target_construct.merge is construct.merge
        ):
            fall_throughs = self.fall_throughs.setdefault(construct.merge.header, {})
            fall_throughs.setdefault(construct.entry, set()).add(target)
            return True
        return False
