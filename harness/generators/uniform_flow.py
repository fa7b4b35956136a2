"""Seeded functions that are in Flow form except for their uniform branches.

They test LLVM's back end on every graph that `verify<flow;skip-uniform-regions>` accepts, not only
on those that the pass emits. A *sequence* consists of single blocks, divergent ifs with or without
an else, and divergent loops. Each arm and each loop body is another sequence. Uniform branches may
target any item of their sequence, provided that the graph stays reducible.
"""

import random
import re
from collections import Counter
from itertools import pairwise

from harness.generators.emit import Emitter, Features
from harness.generators.graph import Graph
from harness.generators.skeleton import Node, get_successor_lists

UNIFORM_METADATA = ", !structurizecfg.uniform !{}"
_BRANCH = re.compile(r"br i1 (\S+), (label \S+), (label \S+)")


def generate(blocks, seed, stray_branch_count=0):
    """Return a module like those of `shapes.generate`, with about `blocks` blocks.

    `stray_branch_count` additional uniform branches jump forward regardless of the form. If they
    violate it, the function may not terminate.
    """
    rng = random.Random(f"uniform flow {blocks} {seed}")
    builder = _SequenceBuilder(rng)
    entry = builder.add_node("entry")
    first, last = builder.add_sequence(
        blocks, add_exit=lambda: builder.add_node("bail", result="one")
    )
    entry.set_jump(first)
    last.result = "all"
    nodes = _merge_blocks(builder.nodes, rng)
    for _ in range(stray_branch_count):
        _add_stray_branch(nodes, rng)
    types = ("i1", "poison")[: rng.randint(1, 2)]
    features = Features(corner_cases=True, types=types, uniform="all", work=rng.choice((0, 0, 2)))
    header, *parts = re.split(r"(?m)^(?=\S+:\n)", Emitter(nodes, rng, features).emit_module())
    texts = dict(zip(nodes, parts, strict=True))
    return header + "".join(_format_block(node, texts) for node in nodes)


class _SequenceBuilder:
    def __init__(self, rng):
        self.rng, self.nodes = rng, []

    def add_node(self, name, **fields):
        self.nodes.append(Node(name, work=self.rng.choice((0, 1, 2)), **fields))
        return self.nodes[-1]

    def add_sequence(self, size, add_exit=None):
        """Add about `size` blocks. Return the first, and the last, which has no successor yet.

        `add_exit()` adds a block that exits the sequence early.
        """
        end, items = len(self.nodes) + size, []
        while len(self.nodes) < end or not items:
            items.append(self.add_item(self.rng.randint(0, max(end - len(self.nodes), 0))))
        for (_, last), (successor, _) in pairwise(items):
            last.set_jump(successor)
        for index, (_, last) in enumerate(items[:-1]):
            if add_exit and self.rng.random() < 0.15:
                _add_successor(last, add_exit(), self.rng)
            elif self.rng.random() < 0.4:
                _add_successor(last, self.rng.choice(items[index + 1 :])[0], self.rng)
        graph = _build_item_graph(items)
        for index, (_, last) in enumerate(items[:-1]):
            dominators = [first for n, (first, _) in enumerate(items) if graph.dominates(n, index)]
            headers = [first for first in dominators if first.name != "loop"]
            if headers and len(last.successors) == 1 and self.rng.random() < 0.5:
                self.add_back_edge(last, self.rng.choice(headers))
        return items[0][0], items[-1][1]

    def add_item(self, size):
        kind = self.rng.choice(("block", "block", "if", "if", "loop")) if size else "block"
        first = last = self.add_node(kind)
        if kind == "if" and self.rng.random() < 0.5:
            last = self.add_arm(first, size - 2)
        elif kind == "if":
            flow = self.add_arm(first, size // 2 - 1)
            flow.name, last = "else", self.add_arm(flow, size // 2 - 1)
        elif kind == "loop":
            body, latch = self.add_sequence(size - 2) if size > 2 else (first, first)
            last = self.add_node("done")
            first.set_jump(body)
            latch.set_branch(first, last, "fuel", 0.5)
            latch.divergent = True
        return first, last

    def add_arm(self, header, size):
        join = Node("join", work=self.rng.choice((0, 1)))
        first, last = self.add_sequence(
            size, add_exit=lambda: self.add_node("early", successors=[join])
        )
        header.set_branch(first, join)
        header.divergent = True
        last.set_jump(join)
        self.nodes.append(join)
        return join

    def add_back_edge(self, node, header):
        if self.rng.random() < 0.4:  # The exiting block is then not the latch.
            header = self.add_node("back", successors=[header])
        node.set_branch(header, node.successors[0], "fuel", 0.5)


def _add_successor(node, target, rng):
    if target is not node.successors[0]:
        node.set_branch(*rng.sample([target, node.successors[0]], 2))


def _build_item_graph(items):
    outline = {first: Node("") for first, _ in items}
    for first, last in items:
        outline[first].successors = [
            outline[target] for target in last.successors if target in outline
        ]
    return Graph(get_successor_lists(list(outline.values())))


def _merge_blocks(nodes, rng):
    """Merge some blocks into their only predecessor, so that a join is also a header."""
    predecessor_counts, merged = (
        Counter(target for node in nodes for target in node.successors),
        set(),
    )
    for node in nodes:
        if node not in merged and len(node.successors) == 1 and rng.random() < 0.5:
            (successor,) = node.successors
            if predecessor_counts[successor] == 1:
                merged.add(successor)
                for field in ("successors", "test", "probability", "result", "divergent"):
                    setattr(node, field, getattr(successor, field))
    return [node for node in nodes if node not in merged]


def _add_stray_branch(nodes, rng):
    order = [nodes[index] for index in Graph(get_successor_lists(nodes)).order]
    if jumps := [node for node in order[:-1] if len(node.successors) == 1]:
        node = rng.choice(jumps)
        (successor,) = node.successors
        _add_successor(node, rng.choice(order[order.index(node) + 1 :][:6]), rng)
        if Graph(get_successor_lists(nodes)).find_irreducible_nodes():
            node.set_jump(successor)


def _format_block(node, texts):
    """Return the text of `node`, with its branch rewritten as Flow form requires."""
    text = texts[node]
    if not node.divergent:
        return _BRANCH.sub(r"\g<0>" + UNIFORM_METADATA, text)
    if node.test == "fuel":
        return _BRANCH.sub(r"\1.not = xor i1 \1, true\n  br i1 \1.not, \3, \2", text)
    if node.name != "else":
        return text
    label, body = text.split(":\n", 1)
    pairs = [
        f"[ {str(source.divergent).lower()}, %{texts[source].partition(':')[0]} ]"
        for source in texts
        for target in source.successors
        if target is node
    ]
    body = _BRANCH.sub(rf"br i1 %{label}.due, \2, \3", body)
    return f"{label}:\n  %{label}.due = phi i1 {', '.join(pairs)}\n{body}"
