"""Dominators, loops and irreducible cycles, against their definitions on random graphs."""

import random

import networkx as nx
import pytest

from harness.drivers.tools import scaled
from harness.generators.sketch import build_outline
from llvm_structurize import Module
from llvm_structurize.analysis.cfg import ControlFlowGraph
from llvm_structurize.analysis.cycles import find_irreducible_cycles


def generate_function(seed):
    """Return a CFG with duplicate edges, self-loops and dead blocks. Many are reducible."""
    rng = random.Random(seed)
    count, backward = rng.randint(2, 40), rng.choice((0.05, 0.15, 0.5))

    def choose_target(node):
        if node and rng.random() < backward:
            return rng.randint(max(1, node - rng.choice((2, 6, count))), node)
        return min(node + rng.choice((1, 1, 1, 2, 3, 7)), count - 1)

    lines = [
        f"n{node} -> "
        + " ".join(f"n{choose_target(node)}" for _ in range(rng.choice((1, 2, 2, 3))))
        for node in range(count - 1)
    ]
    return Module(build_outline("; ".join([*lines, f"n{count - 1}"]))).functions[0]


class Reference:
    """The analyses of the reachable blocks by networkx, with our RPO indices as nodes."""

    def __init__(self, seed):
        function = generate_function(seed)
        self.seed, self.actual = seed, ControlFlowGraph(function)
        full_graph = nx.DiGraph(function.to_networkx())
        live = full_graph.subgraph({"n0", *nx.descendants(full_graph, "n0")})
        numbers = {block.name: node for node, block in enumerate(self.actual.blocks)}
        assert set(numbers) == set(live)
        self.graph = nx.relabel_nodes(live, numbers)
        self.parents = {**nx.immediate_dominators(self.graph, 0), 0: -1}
        tree = nx.DiGraph((parent, node) for node, parent in self.parents.items())
        self.dominated = {node: {node, *nx.descendants(tree, node)} for node in self.graph}
        self.back_edges = [(a, b) for a, b in self.graph.edges if a in self.dominated[b]]
        self.is_reducible = nx.is_directed_acyclic_graph(
            nx.restricted_view(self.graph, [], self.back_edges)
        )

    def find_natural_loops(self):
        loops = {}
        for latch, header in self.back_edges:
            without_header = nx.restricted_view(self.graph, [header], [])
            body = nx.ancestors(without_header, latch) if latch != header else ()
            loops.setdefault(header, {header}).update({latch, *body})
        return loops

    def find_irreducible_cycles(self):
        """Yield the dominator-tree siblings that reach one another without passing their parent."""
        for parent, dominated in self.dominated.items():
            for component in nx.strongly_connected_components(
                self.graph.subgraph(dominated - {parent})
            ):
                entries = sorted(node for node in component if self.parents[node] == parent)
                if len(entries) > 1:
                    yield entries


@pytest.fixture(scope="module")
def references():
    instances = [Reference(seed) for seed in range(scaled(200, 5000))]
    assert 0.2 < sum(reference.is_reducible for reference in instances) / len(instances) < 0.8
    return instances


def test_dominators_match_networkx(references):
    for reference in references:
        assert dict(enumerate(reference.actual.dominator)) == reference.parents, reference.seed


def test_reducibility_matches_its_definition(references):
    for reference in references:
        assert (reference.actual.loops is not None) == reference.is_reducible, reference.seed


def test_loop_forest_matches_natural_loops(references):
    for reference in (r for r in references if r.is_reducible):
        loops, bodies = reference.actual.loops, reference.find_natural_loops()
        assert loops.headers == set(bodies), reference.seed
        outermost_first = sorted(bodies, key=lambda header, bodies=bodies: -len(bodies[header]))
        for node in reference.graph:
            containing = [header for header in outermost_first if node in bodies[header]]
            assert loops.get_innermost_loop(node) == [-1, *containing][-1], reference.seed
            for choose_target in reference.graph[node]:
                exited = [header for header in containing if choose_target not in bodies[header]]
                assert loops.find_outermost_exited_loop(node, choose_target) == [*exited, -1][0], (
                    reference.seed
                )


def test_irreducible_cycles_match_their_definition(references):
    for reference in references:
        actual = sorted(sorted(cycle) for cycle in find_irreducible_cycles(reference.actual))
        assert actual == sorted(reference.find_irreducible_cycles()), reference.seed
