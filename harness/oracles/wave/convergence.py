"""The reference interpreter: runs any function under LLVM's convergence rules.

Two lanes execute a block together if they are in the same iteration of every enclosing loop. So
each lane has a dynamic instance, (loop, iteration, inner loop, iteration, ..., block), with loops
and blocks numbered in a topological order. Instances increase along any path, so no other lane can
still reach the minimum pending instance, and that one executes next.

A call with a token does not rely on this order. Its lanes are grouped by the token's value and by
their execution count of the call with that value, and the interpreter checks that no group is
split.
"""

from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache
from graphlib import TopologicalSorter

from harness.oracles.wave.cycles import find_loops
from harness.oracles.wave.graphs import compute_rpo_indices
from harness.oracles.wave.machine import MAX_STEPS, Wave
from harness.oracles.wave.program import load_program


@dataclass(eq=False, repr=False)
class _Segment:
    """A block or a part of one.

    A block may exit a token's loop and continue with an outer token.
    """

    block: object
    instructions: list = field(default_factory=list)
    next_segment: object = None


def _split_block(block):
    segments, token, local = [_Segment(block)], None, set()
    for instruction in block.body:
        if token and instruction.token not in (None, token, *local):
            segments.append(_Segment(block))
            segments[-2].next_segment = segments[-1]
        if instruction.defines_token:
            local.add(instruction.result)
        token = instruction.token or token
        segments[-1].instructions.append(instruction)
    return segments


def _find_token_uses(segments):
    definitions = {
        i.result: segment for segment in segments for i in segment.instructions if i.defines_token
    }
    return {
        (definitions[i.token], segment)
        for segment in segments
        for i in segment.instructions
        if i.token
    }


class _InstanceTransitions:
    """The change of a lane's dynamic instance along each edge."""

    def __init__(self, program):
        block_segments = {name: _split_block(block) for name, block in program.blocks.items()}
        segments = [segment for part in block_segments.values() for segment in part]
        self.first = {name: part[0] for name, part in block_segments.items()}
        self.entry = self.first[program.entry]
        successors = {
            segment: [segment.next_segment]
            if segment.next_segment
            else [self.first[s] for s in segment.block.successors]
            for segment in segments
        }
        loops = find_loops(successors, self.entry, _find_token_uses(segments))
        reachable = compute_rpo_indices(successors, self.entry)
        self._nests = {p: [*(x for x in loops if p in x.nodes), p] for p in reachable}
        self._repeated = {edge: loop for loop in loops for edge in loop.iteration_edges}
        edges = [(u, v) for u in reachable for v in successors[u]]
        self._rank = self._sort_topologically(edges)
        self._transitions = {edge: self._compute_transition(*edge) for edge in edges}

    def _get_common_depth(self, source, target):
        if loop := self._repeated.get((source, target)):
            return self._nests[target].index(loop) + 1
        pairs = zip(self._nests[source], self._nests[target], strict=False)
        return sum(outer is other for outer, other in pairs)

    def _sort_topologically(self, edges):
        """Rank the direct members of each loop topologically. An inner loop counts as one node."""
        sorter = TopologicalSorter({item: () for nest in self._nests.values() for item in nest})
        for source, target in edges:
            if (source, target) not in self._repeated:
                depth = self._get_common_depth(source, target)
                sorter.add(self._nests[target][depth], self._nests[source][depth])
        return {item: rank for rank, item in enumerate(sorter.static_order())}

    def _compute_transition(self, source, target):
        depth = self._get_common_depth(source, target)
        entered = [
            number for item in self._nests[target][depth:] for number in (self._rank[item], 0)
        ]
        return 2 * depth, (source, target) in self._repeated, tuple(entered)

    def advance_instance(self, instance, source, target):
        prefix_length, repeats, entered = self._transitions[source, target]
        if repeats:
            return (*instance[: prefix_length - 1], instance[prefix_length - 1] + 1, *entered)
        return instance[:prefix_length] + entered


class _TokenWave(Wave):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self._call_counts = Counter()
        self._finished = set()

    def group_by_instance(self, call, lanes):
        if call.token is None:
            return [lanes]
        groups = {}
        for lane in lanes:
            token = lane.registers[call.token]
            self._call_counts[call, token, lane] += 1
            groups.setdefault((call, token, self._call_counts[call, token, lane]), []).append(lane)
        if not self._finished.isdisjoint(groups):
            raise RuntimeError(f"the reference split a token's dynamic instance: {call.text}")
        self._finished.update(groups)
        return groups.values()


_get_transitions = lru_cache(maxsize=8)(_InstanceTransitions)


def run_reference(text, inputs, max_steps=MAX_STEPS):
    """Run `text` on `inputs`, one tuple of arguments per lane.

    The outcome's `issued` is the ideal count.
    """
    program = load_program(text)
    transitions = _get_transitions(program)
    wave = _TokenWave(program, inputs, max_steps)
    pending = {(): (transitions.entry, wave.lanes)}
    while pending:
        instance = min(pending)
        segment, lanes = pending.pop(instance)
        wave.execute(segment.block, segment.instructions, lanes)
        if segment.next_segment:
            groups = [(segment.next_segment, lanes)]
        else:
            groups = [
                (transitions.first[t], g)
                for t, g in wave.execute_terminator(segment.block, lanes).items()
            ]
        for target, group in groups:
            reached = transitions.advance_instance(instance, segment, target)
            pending.setdefault(reached, (target, []))[1].extend(group)
    return wave.build_outcome()
