r"""If-conversion: executes a cheap arm of a divergent branch in all lanes, with no lane mask.

    head:  br i1 %c, label %arm, label %join         head:  %y = add i32 %x, 1
    arm:   %y = add i32 %x, 1                   =>          %r = select i1 %c, i32 %y, i32 %x
    join:  %r = phi i32 [ %y, %arm ], [ %x, %head ]

An arm is one speculatable block that jumps to a join. Its body moves into the selection header, and
if both edges of the header then lead to the join, selects replace the branch. Arms are visited in
reverse postorder, so a converted if can become part of the arm of an outer one.

The pass accepts any CFG, and preserves the constructs of Flow form. Before structurization it
removes the else of an if/else with one cheap arm. Afterward it also converts the ifs that the
structurizer added, such as the one around the rest of a loop's body after a `break`. It visits each
block once.
"""

from __future__ import annotations

from typing import Final, NamedTuple, final

from ...analysis.cfg import ControlFlowGraph
from ...analysis.instruction_cost import count_words, get_block_speculation_cost
from ...analysis.rpo_index import NO_RPO_INDEX
from ...analysis.uniformity import Uniformity
from ...ir import Block, Branch, Edge, Function, Jump, Param, Terminator, Value
from ...ir.calls import format_without_noundef
from ...ir.types import Type
from ..debug_records import invalidate_debug_assignments
from ..utils import can_edit_blocks, remove_dead_blocks

MAX_COST: Final = 16
"""The highest cost of an arm, by `instruction_cost`."""

_IF_COST: Final = 3
"""An if saves the lane mask, branches if no lane is left, and restores the mask."""
_MASK_PHI_COST: Final = 3
"""A divergent `i1` phi merges two lane masks."""
_SKIP_PROBABILITY: Final = 0.25
"""The assumed probability that no lane of a wave takes an arm, so that the wave skips it."""
_UNLIKELY_WEIGHT_RATIO: Final = 100
"""A wave is assumed to skip an arm whose branch weight is this many times below the other."""
_MAX_HOISTED_WORDS: Final = 4
"""The results of a hoisted arm stay in registers throughout the other arm."""
_MAX_COPIED_WORDS: Final = 2
"""An if/else can update a wider vector in place, but both arms would copy it after hoisting."""
_MAX_HEADER_SIZE: Final = 128
"""In a longer block, a changed schedule can cost more than the else that hoisting removes."""
_MAX_EXAMINED_EDGES: Final = 16
"""The limit on the predecessors of a join that each arm examines, which keeps the time linear."""
_BOOLEANS: Final = ("true", "false")


class _VectorUpdate(NamedTuple):
    """A vector that equals `base` in all elements except those at `indices`."""

    base: Value
    indices: frozenset[str]


def convert_ifs(function: Function, max_cost: int) -> bool:
    """Speculate the arms of divergent branches in `function` where the cost model expects a gain.

    No arm that costs more than `max_cost` is speculated.
    """
    if not can_edit_blocks(function):
        return False
    return _IfConverter(function, ControlFlowGraph(function), max_cost).run()


@final
class _IfConverter:
    def __init__(self, function: Function, graph: ControlFlowGraph, max_cost: int) -> None:
        self.function = function
        self.graph = graph
        self.max_cost = max_cost
        self.loop_headers = {graph.blocks[header] for header in graph.headers}
        self.incoming_counts = {
            block: len(graph.predecessors[index]) for block, index in graph.rpo_index.items()
        }
        self.predecessor: dict[Block, Block] = {}
        """The latest predecessor of each block, which is exact if it has one incoming edge."""
        self.costs: dict[Block, int | None] = {}
        """The cost of each block that has been measured, or None if it cannot be speculated."""
        self.divergent_branches: set[Terminator] = set()
        self.converted_headers: set[Block] = set()
        self.removed_blocks: set[Block] = set()
        self.replacements: dict[str, str] = {}
        """The value of each removed phi. It may be the phi of an outer arm, removed later."""
        self.vector_updates: dict[Value, _VectorUpdate] = {}

    def run(self) -> bool:
        """Convert the profitable arms, and return whether there were any."""
        function, graph = self.function, self.graph
        if not any(self.is_candidate(block) for block in graph.blocks):
            return False
        uniformity = Uniformity(function, graph)
        self.divergent_branches = {
            block.terminator
            for block in graph.blocks
            if isinstance(block.terminator, Branch)
            and any(self.may_begin_arm(successor) for successor in block.successors)
            and uniformity.is_divergent_branch(block)
        }
        for block in graph.blocks:
            block = self.merge_into_predecessor(block)
            self.record_predecessor(block)
            while self.speculate(block):
                block = self.predecessor[block]
        if not self.removed_blocks:
            return False
        remove_dead_blocks(function, graph)
        function.blocks = [block for block in function.blocks if block not in self.removed_blocks]
        function.replace_uses({name: self.resolve_name(name) for name in list(self.replacements)})
        return True

    def is_candidate(self, arm: Block) -> bool:
        """Return whether `arm` is a speculatable block between one edge and a join."""
        if type(arm.terminator) is not Jump or self.incoming_counts[arm] != 1:
            return False
        join = arm.successors[0]
        if self.incoming_counts[join] < 2 or join in self.loop_headers:
            return False
        return self.get_cost(arm) is not None

    def may_begin_arm(self, block: Block) -> bool:
        return self.incoming_counts[block] == 1 and self.get_cost(block) is not None

    def get_cost(self, block: Block) -> int | None:
        if block not in self.costs:
            module = self.function.module
            self.costs[block] = get_block_speculation_cost(block, module, self.max_cost)
        return self.costs[block]

    def add_cost(self, block: Block, cost: int | None) -> None:
        """Account for code of `cost` that is about to be appended to `block`."""
        old_cost = self.get_cost(block)
        if old_cost is None or cost is None or old_cost + cost > self.max_cost:
            self.costs[block] = None
        else:
            self.costs[block] = old_cost + cost

    def record_predecessor(self, block: Block) -> None:
        for successor in block.successors:
            self.predecessor[successor] = block

    def resolve(self, value: Value) -> Value:
        return value and self.resolve_name(value)

    def resolve_name(self, name: str) -> str:
        """Return the value that replaces `name`, and shorten the chain that leads to it."""
        chain = []
        while name in self.replacements:
            chain.append(name)
            name = self.replacements[name]
        for removed_name in chain:
            self.replacements[removed_name] = name
        return name

    def merge_into_predecessor(self, block: Block) -> Block:
        """Append `block` to a converted header that is its only predecessor, since instruction
        selection works on one block at a time. Return the block that has the code of `block`."""
        header = self.predecessor.get(block)
        if header not in self.converted_headers or self.incoming_counts[block] != 1:
            return block
        assert header
        edge = header.terminator.edges[0]
        if header.params and isinstance(block.terminator, Branch):
            # The back end could match a branch on a phi of `header` as an else.
            values = {param.name: arg for param, arg in zip(block.params, edge.args)}
            condition = self.resolve(values.get(block.terminator.value, block.terminator.value))
            if any(param.name == condition for param in header.params):
                return block
        self.converted_headers.remove(header)
        self.move_body(block, edge, header)
        header.terminator = block.terminator
        return header

    def move_body(self, block: Block, edge: Edge, destination: Block) -> None:
        """Append the body of `block`, which only `edge` enters, to `destination`."""
        self.replace_phis(block, edge)
        self.add_cost(destination, self.get_cost(block))
        destination.append_body(block)
        self.removed_blocks.add(block)

    def replace_phis(self, block: Block, edge: Edge) -> None:
        """Replace the phis of `block` by the arguments of `edge`, its only incoming edge."""
        for param, arg in zip(block.params, edge.args):
            self.replacements[param.name] = self.resolve(arg) or self.function.module.undef_value

    def speculate(self, arm: Block) -> bool:
        """Move `arm` into its predecessor if that is profitable. Return whether selects replaced
        the predecessor's branch."""
        if not self.is_candidate(arm):
            return False
        header = self.predecessor[arm]
        branch, exit_edge = header.terminator, arm.terminator.edges[0]
        if branch not in self.divergent_branches or not self.is_in_same_loop(header, arm):
            return False
        index = 0 if branch.edges[0].target is arm else 1
        entry_edge, other_edge = branch.edges[index], branch.edges[1 - index]
        join = exit_edge.target
        self.record_vector_updates(arm)
        is_triangle = other_edge.target is join
        if is_triangle:
            gain = self.estimate_select_gain(exit_edge, other_edge)
            if gain is not None and self.is_in_loop(arm) and _has_else(exit_edge, other_edge):
                # Both arms can update a loop's variable in place, unless one is speculated alone.
                gain = min(gain, _IF_COST - sum(self.count_result_words(arm)))
        else:
            gain = self.estimate_hoisting_gain(arm, other_edge.target)
        if gain is None or self.get_skip_probability(branch, index) * (self.costs[arm] or 0) > gain:
            return False
        invalidate_debug_assignments(self.function, arm)
        if arm.count_keywords("noundef"):
            arm.replace({call: format_without_noundef(call) for call in arm.find_calls()})
        self.move_body(arm, entry_edge, header)
        branch.edges[index] = exit_edge
        self.predecessor[join] = header
        if is_triangle:
            self.replace_branch_by_selects(header)
        return is_triangle

    def record_vector_updates(self, block: Block) -> None:
        for insertion in block.find_instructions("insertelement"):
            vector, _, index = insertion.operands
            base, indices = self.get_vector_update(self.resolve(vector.value))
            self.vector_updates[insertion.result] = _VectorUpdate(base, indices | {index.value})

    def get_vector_update(self, value: Value) -> _VectorUpdate:
        return self.vector_updates.get(value) or _VectorUpdate(value, frozenset())

    def merge_vector_updates(self, first: Value, second: Value) -> _VectorUpdate | None:
        """Return what is known of a select of `first` and `second`, if they share a base."""
        left, right = self.get_vector_update(first), self.get_vector_update(second)
        if left.base != right.base:
            return None
        return _VectorUpdate(left.base, left.indices | right.indices)

    def get_select_cost(self, type_: Type, first: Value, second: Value) -> int:
        """Return the number of words in which `first` and `second`, of `type_`, may differ."""
        update = self.merge_vector_updates(first, second)
        return len(update.indices) * count_words(type_.scalar) if update else count_words(type_)

    def is_in_loop(self, block: Block) -> bool:
        loops = self.graph.loops
        return not loops or loops.get_innermost_loop(self.graph.rpo_index[block]) != NO_RPO_INDEX

    def is_in_same_loop(self, header: Block, arm: Block) -> bool:
        """Return False if `arm` may be an exit of a loop, which must not move into the loop."""
        loops, rpo_index = self.graph.loops, self.graph.rpo_index
        if loops is None:
            return arm.successors[0] in header.successors
        return loops.get_innermost_loop(rpo_index[header]) == loops.get_innermost_loop(
            rpo_index[arm]
        )

    def get_skip_probability(self, branch: Terminator, index: int) -> float:
        """Return the probability that no lane takes edge `index` of `branch`."""
        weights = self.function.module.metadata.get_branch_weights(branch.metadata, 2)
        if weights and weights[index] * _UNLIKELY_WEIGHT_RATIO <= weights[1 - index]:
            return 1.0
        return _SKIP_PROBABILITY

    def count_result_words(self, arm: Block) -> list[int]:
        """Return the size of each value other than an `i1` that `arm` computes for its join."""
        edge, types = arm.terminator.edges[0], self.function.module.types
        results = set(arm.definitions)
        return [
            count_words(types.parse(param.type))
            for param, arg in zip(edge.target.params, edge.args)
            if self.resolve(arg) in results and param.type != "i1"
        ]

    def estimate_hoisting_gain(self, arm: Block, other_arm: Block) -> int | None:
        """Return the instructions that are saved if `arm` needs no else, or None to keep it."""
        word_counts = self.count_result_words(arm)
        if sum(word_counts) > _MAX_HOISTED_WORDS or self.incoming_counts[other_arm] != 1:
            return None
        if any(count > _MAX_COPIED_WORDS for count in word_counts):
            return None
        if len(self.predecessor[arm].definitions) > _MAX_HEADER_SIZE:
            return None
        return None if self.is_hoisting_costly(arm, other_arm) else _IF_COST

    def is_hoisting_costly(self, arm: Block, other_arm: Block) -> bool:
        """Return whether hoisting `arm` would cost as many instructions as its else does.

        That is so if it updates a variable in place, which the paths through `other_arm` would have
        to copy, and their join has an `i1` phi, whose lane masks they would have to merge.
        """
        edge, graph = arm.terminator.edges[0], self.graph
        join = edge.target
        if len(other_arm.successors) < 2 or all(param.type != "i1" for param in join.params):
            return False
        results: set[Value] = set(arm.definitions)
        operands = {self.resolve(name) for name in arm.references} - results
        return any(
            self.resolve(new_value) in results and self.resolve(old_value) in operands
            for index in graph.predecessors[graph.rpo_index[join]][:_MAX_EXAMINED_EDGES]
            for other_edge in graph.blocks[index].terminator.edges
            if other_edge.target is join
            for new_value, old_value in zip(edge.args, other_edge.args)
        )

    def estimate_select_gain(self, arm_edge: Edge, bypass_edge: Edge) -> int | None:
        """Return the instructions that are saved if selects replace the phis for these two edges
        to one join, or None if a phi's type has no cheap select."""
        gain = _IF_COST
        for param, first, second in zip(arm_edge.target.params, arm_edge.args, bypass_edge.args):
            taken, bypassed = self.resolve(first), self.resolve(second)
            if taken == bypassed:
                continue
            is_folded = _is_undefined(taken) or _is_undefined(bypassed)
            type_ = self.function.module.types.parse(param.type)
            if type_.bits == 1:
                is_logic = taken in _BOOLEANS or bypassed in _BOOLEANS
                gain += _MASK_PHI_COST if is_folded else _MASK_PHI_COST - 1 if is_logic else 0
            elif is_folded:
                continue
            elif type_.scalar.kind not in ("integer", "float", "pointer") or type_.scalar.bits == 1:
                return None
            elif _is_local(taken) and _is_local(bypassed):
                # A constant needs a move even without a select.
                gain -= self.get_select_cost(type_, taken, bypassed)
        return gain

    def replace_branch_by_selects(self, header: Block) -> None:
        """Replace the branch of `header`, whose edges have the same target, by a jump."""
        branch = header.terminator
        if_true, if_false = branch.edges
        join = if_true.target
        condition = self.resolve(branch.value)
        has_mask_phi = any(param.type == "i1" for param in join.params)
        if has_mask_phi and (first_branch := self.find_branch_before_else(header)):
            # This saves the flag's phi, but takes VCC from the first arm, whose selects then need
            # a longer encoding. It pays only if lane masks are merged too.
            condition, if_true, if_false = self.resolve(first_branch.value), if_false, if_true
        assert condition
        args = [
            self.emit_select(header, param, condition, self.resolve(first), self.resolve(second))
            for param, first, second in zip(join.params, if_true.args, if_false.args)
        ]
        header.terminator = Jump(Edge(join, args))
        self.incoming_counts[join] -= 1
        self.converted_headers.add(header)

    def find_branch_before_else(self, block: Block) -> Terminator | None:
        """Return the branch of the if whose join is `block`, if `block` begins its else.

        The two branches then have opposite conditions.
        """
        graph = self.graph
        predecessors = graph.predecessors[graph.rpo_index[block]]
        if len(predecessors) != 2 or self.incoming_counts[block] != 2:
            return None
        if graph.loops is None or block in self.loop_headers:
            return None
        if predecessors[0] != graph.dominator[graph.rpo_index[block]]:
            return None
        branch, jump = [graph.blocks[index].terminator for index in predecessors]
        if not isinstance(branch, Branch) or type(jump) is not Jump:
            return None
        is_bypass = branch.edges[1].target is block and jump.edges[0].target is block
        return branch if is_bypass and _has_else(jump.edges[0], branch.edges[1]) else None

    def emit_select(
        self, block: Block, param: Param, condition: str, if_true: Value, if_false: Value
    ) -> Value:
        """Append to `block` the code that selects a value for `param`, and return that value."""
        type_ = param.type
        if if_true == if_false:
            return if_true
        for value, other in ((if_true, if_false), (if_false, if_true)):
            if other is None or other == "poison":
                return value
        for value, other in ((if_true, if_false), (if_false, if_true)):
            if other == "undef":  # Unlike undef, `value` may be poison.
                return self.emit(block, param, f"freeze {type_} {value}", 0)
        if type_ == "i1" and (if_true, if_false) == _BOOLEANS:
            return condition
        if type_ == "i1" and if_true not in _BOOLEANS and if_false not in _BOOLEANS:
            # The back end would compute any other select of lane masks in vector registers.
            first = self.emit_select(block, param, condition, if_true, "false")
            second = self.emit_select(block, param, condition, "false", if_false)
            return self.emit(block, param, f"or i1 {first}, {second}", 1)
        text = f"select i1 {condition}, {type_} {if_true}, {type_} {if_false}"
        cost = self.get_select_cost(self.function.module.types.parse(type_), if_true, if_false)
        name = self.emit(block, param, text, cost)
        if update := self.merge_vector_updates(if_true, if_false):
            self.vector_updates[name] = update
        return name

    def emit(self, block: Block, param: Param, operation: str, cost: int) -> str:
        """Append `operation` of `cost` to `block`, and return its result, named after `param`."""
        name = self.function.create_unique_name("select", param.name)
        self.add_cost(block, cost)
        block.append(f"{name} = {operation}")
        return name


def _has_else(arm_edge: Edge, bypass_edge: Edge) -> bool:
    """Return whether the join of these edges is the `Flow` block before an else."""
    join = arm_edge.target
    return any(
        param.name == join.terminator.value and (taken, bypassed) == ("false", "true")
        for param, taken, bypassed in zip(join.params, arm_edge.args, bypass_edge.args)
    )


def _is_undefined(value: Value) -> bool:
    return value is None or value in ("undef", "poison")


def _is_local(value: Value) -> bool:
    return value is not None and value[0] == "%"
