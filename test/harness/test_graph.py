"""The generators' graph analyses, against networkx."""

import random

import networkx as nx
import pytest

from harness.generators.graph import Graph


def generate_graphs():
    rng = random.Random(0)
    for _ in range(300):
        size = rng.randint(2, 14)
        successors = [rng.choices(range(1, size), k=rng.randint(1, 3)) for _ in range(size)]
        reference = nx.DiGraph(dict(enumerate(successors)))
        yield Graph(successors), reference.subgraph({0} | nx.descendants(reference, 0))


def test_dominators_match_networkx():
    for graph, reference in generate_graphs():
        assert {0: 0, **graph.idom} == {0: 0, **nx.immediate_dominators(reference, 0)}


def test_iterated_frontier_matches_networkx():
    for graph, reference in generate_graphs():
        frontiers, definitions = nx.dominance_frontiers(reference, 0), set(graph.order[1::3])
        expected = set()
        for _ in reference:
            expected = {join for node in definitions | expected for join in frontiers[node]}
        assert graph.compute_iterated_frontier(definitions) == expected


def test_natural_loops():
    graph = Graph([[1], [2], [3, 4], [2], [1, 5], []])
    assert graph.find_natural_loops() == ({1: 1, 2: 2, 3: 2, 4: 1}, {2: 1})


@pytest.mark.parametrize(
    ("successors", "expected"),
    [([[1, 2], [2], [1, 3], [3]], {1, 2}), ([[1], [2], [1, 3], [3]], set())],
)
def test_irreducible_nodes(successors, expected):
    assert Graph(successors).find_irreducible_nodes() == expected
