r"""SSA repair: adds a block parameter wherever a definition no longer dominates its use.

Once a function is structured, a block dominates only its placement subtree, and the later blocks
that no edge reaches by *bypassing* it. So the repair establishes this invariant:

    A use lies in the subtree of its definition, or no edge bypasses the definition between
    their common ancestor and the use.

    graph                        placement       repaired
    h: br x, b                   0 h             h: br x, b
    b: %v = ...  br h, y         1   b           b: %v = ...  br h, y(%v)
    x: ...                       2   (latch)     x: ...
    y: use %v                    3   x           y(%v.out): use %v.out
                                 4   y

Here b dominates y, but y is placed after the loop, and the edge from h to x bypasses b.
So %v enters y's subtree as a parameter of its root. The blocks with an edge into that
root are now users of %v, and are repaired in turn. Here that is only b itself.

Liveness is computed on the current graph, so no parameter is added for an unused value, and a
debug record never causes one. The cost is one scan of the text, plus the arguments that are added.
"""

from __future__ import annotations

from heapq import heappop, heappush

from ..analysis.ancestors import AncestorIndex
from ..analysis.constraints import PhiRules, can_rematerialize, requires_direct_alloca
from ..analysis.def_use import UseIndex
from ..analysis.placement import PlacementTree, PreorderIndex, find_bypassing_predecessors
from ..ir import Block, Function, Instruction, Param, StructurizeError
from ..ir.errors import UnsupportedError
from ..ir.value_types import OperandTypeIndex


def repair_ssa(
    function: Function,
    placement: PlacementTree,
    uses: UseIndex,
    rules: PhiRules,
    *,
    all_values: bool = False,
) -> list[Block]:
    """Add block parameters to `function`, and return the blocks whose uses were renamed.

    With `all_values`, every value that is live out of its subtree or its loop gets one, even if
    no edge bypasses it. A value for which `rules` prefers rematerialization is rematerialized where
    possible.
    """
    bypassed = _find_bypassed_blocks(placement, all_values)
    if not bypassed:
        return []
    repair = _SSARepair(function, placement, bypassed, rules, all_values)
    repair.find_users(uses)
    repair.repair_all_values()
    return repair.apply_edits()


def _find_bypassed_blocks(placement: PlacementTree, all_values: bool) -> dict[PreorderIndex, int]:
    """Map each block that dominates more than its subtree to the last source that bypasses it."""
    graph, preorder = placement.graph, placement.preorder_of_rpo
    moved = sorted(
        [
            (placement.parent[preorder[rpo_index]], graph.dominator[rpo_index])
            for rpo_index in graph.rpo_indices[1:]
            if placement.parent[preorder[rpo_index]] != preorder[graph.dominator[rpo_index]]
        ]
    )
    # A loop's header is its exits' parent, but is itself inside the loop.
    bypassed: dict[PreorderIndex, int] = (
        {header: header for header in placement.latch} if all_values else {}
    )
    bypass_sources = _compute_bypass_sources(placement) if moved and not all_values else []
    visited = set()
    for parent, dominator in moved:
        while (index := preorder[dominator]) > parent and index not in visited:
            visited.add(index)
            source = index if all_values else bypass_sources[index]
            if source >= parent:
                bypassed[index] = source
            dominator = graph.dominator[dominator]
    return bypassed


def _compute_bypass_sources(placement: PlacementTree) -> list[int]:
    farthest = [0] * len(placement.blocks)
    for source, targets in zip(placement.graph.rpo_indices, placement.graph.successors):
        preorder_index = placement.preorder_of_rpo[source]
        for target in targets:
            farthest[preorder_index] = max(
                farthest[preorder_index], placement.get_rpo_destination(source, target)
            )
    return find_bypassing_predecessors(farthest)


class _SSARepair:
    """The edits of one SSA repair, which are planned per value and applied together."""

    def __init__(
        self,
        function: Function,
        placement: PlacementTree,
        bypassed: dict[PreorderIndex, int],
        rules: PhiRules,
        all_values: bool,
    ) -> None:
        self.function = function
        self.placement = placement
        self.bypassed = bypassed
        self.rules = rules
        self.all_values = all_values
        self.ancestors = AncestorIndex(placement.parent)
        self.incoming = function.incoming()
        self.definition_index: dict[str, PreorderIndex] = {}
        """The preorder index of the block that defines each value of a bypassed block."""
        self.types: dict[str, str] = {}
        self.alloca_blocks: set[Block] = set()
        for preorder_index in sorted(bypassed):
            block = placement.get_block(preorder_index)
            if block.count_keywords("alloca"):
                self.alloca_blocks.add(block)
            for param in block.params:
                self.types[param.name], self.definition_index[param.name] = (
                    param.type,
                    preorder_index,
                )
            for name in block.definitions:
                self.definition_index[name] = preorder_index
        self.operand_types = OperandTypeIndex(function.module, self.definition_index.keys())
        self.users: dict[str, list[PreorderIndex]] = {}
        """For each value, the blocks whose uses violate the invariant."""
        self.rank = {name: rank for rank, name in enumerate(self.definition_index)}
        self.queue: list[tuple[int, str]] = []
        """The values to repair, latest first: rematerializing one adds uses of earlier ones."""
        self.new_params: dict[Block, list[Param]] = {}
        self.new_args: dict[Block, list[str]] = {}
        self.prologues: dict[Block, list[str]] = {}
        self.renames: dict[Block, dict[str, str]] = {}

    def find_users(self, uses: UseIndex) -> None:
        blocks = self.placement.blocks
        for preorder_index in range(min(self.bypassed) + 1, len(blocks)):
            if block := blocks[preorder_index]:
                for name in uses.get_references(block):
                    if name and name in self.definition_index:
                        self.record_use(name, PreorderIndex(preorder_index))

    def record_use(self, name: str, user: PreorderIndex) -> None:
        if self.find_phi_block(name, user) is None:
            return
        is_also_type_name = name in self.function.module.type_names
        if (
            is_also_type_name
            and self.operand_types.find_type(self.placement.get_block(user), name) is None
        ):
            return
        if name not in self.users:
            heappush(self.queue, (-self.rank[name], name))
            self.users[name] = [user]
        elif self.users[name][-1] != user:
            self.users[name].append(user)

    def find_phi_block(self, name: str, user: PreorderIndex) -> Block | None:
        """Return the block that needs a phi for the use of `name` in `user`, or None.

        It is the root of the largest subtree that contains the use but not the definition.
        """
        definition_index, placement = self.definition_index[name], self.placement
        end = placement.subtree_end[definition_index]
        if user < (placement.latch.get(definition_index, end) if self.all_values else end):
            return None
        root = self.ancestors.find_highest_after(user, definition_index)
        return (
            placement.get_block(root)
            if self.bypassed[definition_index] >= placement.parent[root]
            else None
        )

    def repair_all_values(self) -> None:
        while self.queue:
            self.repair_value(heappop(self.queue)[1])

    def repair_value(self, name: str) -> None:
        placement, users = self.placement, self.users[name]
        defining_block = placement.get_block(self.definition_index[name])
        # Parsing instructions is slow, and most values of a loop are arguments of their block's
        # edges.
        type_ = self.types.get(name) or self.operand_types.get_terminator_types(defining_block).get(
            name
        )
        type_ = type_ or self.operand_types.find_type(placement.get_block(users[0]), name)
        assert type_, name
        is_avoided = self.rules.prefers_rematerialization(type_)
        definition = (
            defining_block.find_definition(name)
            if is_avoided or defining_block in self.alloca_blocks
            else None
        )
        if definition and is_avoided and can_rematerialize(definition):
            for user in dict.fromkeys(users):
                self.rematerialize(user, name, definition)
            return
        if definition and any(
            requires_direct_alloca(placement.get_block(u), definition) for u in users
        ):
            reason = "would need a phi, but a later use takes only the alloca itself"
            raise build_value_error(self.function, name, f"{reason}; move it to the entry block")
        if self.rules.find_restriction(type_) == "LLVM":
            raise build_forbidden_phi_error(self.function, name, type_, "LLVM")
        phi_names: dict[Block, str] = {}
        for user in users:
            if (root := self.find_phi_block(name, user)) is None:
                continue
            if root not in phi_names:
                phi_names[root] = self.function.create_unique_name("out", name)
                self.new_params.setdefault(root, []).append(
                    Param(phi_names[root], type_, added=True)
                )
                self.new_args.setdefault(root, []).append(name)
                users += [placement.preorder_index[source] for source, _ in self.incoming[root]]
            self.renames.setdefault(placement.get_block(user), {})[name] = phi_names[root]

    def rematerialize(self, user: PreorderIndex, name: str, definition: Instruction) -> None:
        block, clone_name = (
            self.placement.get_block(user),
            self.function.create_unique_name("out", name),
        )
        self.renames.setdefault(block, {})[name] = clone_name
        instruction = self.function.rename_locals(definition.text, {name: clone_name})
        self.prologues.setdefault(block, []).insert(0, instruction)
        for type_, operand in definition.operands:
            if operand in self.definition_index:
                self.types.setdefault(operand, type_)
                self.record_use(operand, user)

    def apply_edits(self) -> list[Block]:
        for block, params in self.new_params.items():
            block.params += params
            for _, edge in self.incoming[block]:
                edge.args = [*edge.args, *self.new_args[block]]
        for block, instructions in self.prologues.items():
            block.prepend(instructions)
        for block, mapping in self.renames.items():
            self.function.replace_uses(mapping, [block])
        return list(self.renames)


def build_value_error(function: Function, name: str, reason: str) -> StructurizeError:
    """Return an `UnsupportedError` with `reason`, located at the definition of `name`."""
    defining_block = next((block for block in function.blocks if name in block.definitions), None)
    definition = defining_block.find_definition(name) if defining_block else None
    distance = (
        defining_block.get_distance_to_terminator(definition)
        if defining_block and definition
        else 0
    )
    return function.error(f"{name} {reason}", defining_block, UnsupportedError, distance)


def build_forbidden_phi_error(
    function: Function, name: str, type_: str, restriction: str
) -> StructurizeError:
    return build_value_error(
        function,
        name,
        f"of type {type_} would need a new phi, which {restriction} forbids, and cannot be "
        "rematerialized; select an index or a condition in the branches instead",
    )


def remove_trivial_synthetic_phis(function: Function) -> None:
    """Replace each synthetic phi of `function` that has only one incoming value by that value."""
    incoming = function.incoming()
    copies: dict[str, str] = {}
    for block in function.blocks:
        edges = [edge for _, edge in incoming[block]]
        kept_indices = []
        for index, param in enumerate(block.params):
            values = {edge.args[index] for edge in edges} - {param.name}
            if param.is_synthetic and len(values) == 1 and (value := values.pop()):
                copies[param.name] = value
            else:
                kept_indices.append(index)
        if len(kept_indices) < len(block.params):
            block.params = [block.params[index] for index in kept_indices]
            for edge in edges:
                edge.args = [edge.args[index] for index in kept_indices]
    for name in copies:
        chain = [name]
        while copies[chain[-1]] in copies:
            chain.append(copies[chain[-1]])
        copies.update(dict.fromkeys(chain, copies[chain[-1]]))
    if copies:
        function.replace_uses(copies)
