"""A module's metadata, and the `!prof` and `!llvm.loop` attachments of its terminators."""

import re

from harness.generators.graph import Graph
from harness.generators.skeleton import Node, get_successor_lists

_LOOP_HINTS = (
    '!{!"llvm.loop.unroll.disable"}',
    '!{!"llvm.loop.unroll.full"}',
    '!{!"llvm.loop.unroll.count", i32 2}',
)
_BACK_EDGES = re.compile(r'^!(\d+) = !\{!"back\.edges", (.*)\}', re.MULTILINE)
_LOOP_ID = re.compile(r"^!(\d+) = distinct !\{!\1, !(\d+)\}", re.MULTILINE)


class Metadata:
    def __init__(self):
        self.nodes = []

    def add(self, node):
        self.nodes.append(node)
        return f"!{len(self.nodes) - 1}"

    def add_loop_id(self, hint):
        hint = self.add(hint)
        return self.add(f"distinct !{{!{len(self.nodes)}, {hint}}}")

    def format_lines(self):
        return [f"!{number} = {node}" for number, node in enumerate(self.nodes)]


class Hints:
    """A generator of attachments.

    A loop's back edges share one loop ID, unless `distinct` is set.
    """

    def __init__(self, graph, metadata, rng, distinct):
        self.graph, self.metadata, self.rng, self.distinct = graph, metadata, rng, distinct
        self.loop_ids = {}  # By header, then by latch.

    def format_attachments(self, block):
        targets, text = self.graph.successors[block], ""
        if len(targets) > 1 and self.rng.random() < 0.6:
            # The weights are distinct, so that a missed swap is detected.
            weights = self.rng.sample(range(1, 100 * len(targets)), len(targets))
            operands = ", ".join(f"i32 {weight}" for weight in weights)
            text += ", !prof " + self.metadata.add(f'!{{!"branch_weights", {operands}}}')
        if (header := self._find_header(block)) is not None:
            if header not in self.loop_ids:
                self.loop_ids[header] = self._choose_ids(header)
            if block in self.loop_ids[header]:
                text += f", !llvm.loop {self.loop_ids[header][block]}"
        return text

    def _find_header(self, latch):
        targets = self.graph.successors[latch]
        return next((target for target in targets if self.graph.dominates(target, latch)), None)

    def _choose_ids(self, header):
        latches = sorted(
            {b for b in self.graph.predecessors[header] if self._find_header(b) == header}
        )
        if not self.distinct:
            return dict.fromkeys(latches, self.metadata.add_loop_id(self.rng.choice(_LOOP_HINTS)))
        subset = self.rng.sample(latches, self.rng.randint(1, max(1, len(latches) - 1)))
        groups = self.rng.choice(([latches], [[latch] for latch in latches], [sorted(subset)]))
        ids = {}
        for group in groups:
            operands = ", ".join(f"i32 {block}" for block in (header, *group))
            ids |= dict.fromkeys(
                group, self.metadata.add_loop_id(f'!{{!"back.edges", {operands}}}')
            )
        return ids


def parse_loop_ids(text):
    """Map each loop ID in `text` from `hints="distinct"`, such as "!7", to (header, latches).

    Both are block indices in the generated function, even if `text` is a pass's output.
    """
    blocks = {
        number: [int(block) for block in re.findall(r"i32 (\d+)", operands)]
        for number, operands in _BACK_EDGES.findall(text)
    }
    return {
        f"!{loop}": (blocks[hint][0], blocks[hint][1:]) for loop, hint in _LOOP_ID.findall(text)
    }


def add_back_edges(nodes, rng):
    """Return `nodes` with some back edges duplicated, or split by a new latch."""
    graph, result = Graph(get_successor_lists(nodes)), []
    for index, node in enumerate(nodes):
        result.append(node)
        for successor_index, target in enumerate(graph.successors[index]):
            if graph.dominates(target, index) and rng.random() < 0.6:
                header = nodes[target]
                added = [Node("again", work=rng.choice((0, 1)), successors=[header])]
                if rng.random() < 0.7:
                    added.insert(0, Node("fork", work=rng.choice((0, 1))))
                    added[0].set_branch(*rng.sample([header, added[1]], 2))
                node.successors[successor_index] = added[0]
                result += added
    return result
