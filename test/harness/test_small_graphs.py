"""The enumeration is complete, and the functions' traces distinguish every graph."""

import itertools
import re

import pytest

from harness.generators import small_graphs


def canonicalize_graph(graph):
    order = [0]
    for node in order:
        order += [target for target in dict.fromkeys(graph[node]) if target not in order]
    return tuple(tuple(order.index(target) for target in graph[node]) for node in order)


def test_enumeration_equals_brute_force():
    choices = [targets for n in range(3) for targets in itertools.product(range(3), repeat=n)]
    expected = set(map(canonicalize_graph, itertools.product(choices, repeat=3)))
    assert sorted(small_graphs.enumerate_graphs(3)) == sorted(expected)


def test_graph_count():
    assert sum(1 for _ in small_graphs.enumerate_graphs(4)) == 12_020


def test_inputs_cover_every_edge():
    for graph in itertools.islice(small_graphs.enumerate_graphs(5), 0, 60_000, 600):
        text = re.sub(r"@emit\(i32 %v(\d)\)", r"@emit(i32 \1)", small_graphs.build_function(graph))
        traces = [trace for _, trace in small_graphs.compute_outcomes(text)["f"]]
        taken = {edge for trace in traces for edge in itertools.pairwise(trace)}
        assert taken == {(node, target) for node, targets in enumerate(graph) for target in targets}


def test_stores_and_calls_give_the_same_trace():
    for batch in small_graphs.split_into_batches(small_graphs.enumerate_graphs(3)):
        calls = small_graphs.compute_outcomes(small_graphs.build_module(batch))
        assert len(calls) == len(batch)
        assert calls == small_graphs.compute_outcomes(small_graphs.build_module(batch, "store"))


def test_detects_swapped_branch_in_nonterminating_function():
    before = small_graphs.build_module([((),), ((0, 1), (0,))])
    after = before.replace("label %n0, label %n1", "label %n1, label %n0")
    with pytest.raises(AssertionError, match=r"@g\.01\.0, input 0: side effect 1"):
        small_graphs.assert_same_behavior(before, after)
