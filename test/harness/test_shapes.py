"""Generated functions are valid, terminate, and have the properties of their shapes."""

import itertools
import os
import re
import subprocess
import sys

import networkx as nx
import pytest

from harness.drivers.tools import ROOT
from harness.generators import hints, shapes
from harness.oracles import jit

every_shape = pytest.mark.parametrize("shape", shapes.SHAPES)


def parse_cfg(text):
    parts = re.split(r"^(\S+):\n", text, flags=re.MULTILINE)
    return nx.DiGraph(
        {
            name: re.findall(r"label %([\w.]+)", body)
            for name, body in zip(parts[1::2], parts[2::2], strict=True)
        }
    )


def is_reducible(graph):
    tree = nx.DiGraph(
        (dominator, node) for node, dominator in nx.immediate_dominators(graph, "entry").items()
    )
    forward = [
        (source, target) for source, target in graph.edges if not nx.has_path(tree, target, source)
    ]
    return nx.is_directed_acyclic_graph(nx.DiGraph(forward))


@pytest.mark.parametrize("wave", ["none", "calls", "tokens"])
def test_samples_verify_and_return(wave):
    for seed in range(60):
        outcomes = jit.run(shapes.generate_sample(seed, wave=wave, hints=seed % 2 == 0))
        assert all(isinstance(result, int) for result, _ in outcomes), seed


@every_shape
@pytest.mark.parametrize("blocks", [5, 6, 7, 40, 3000])
def test_size_and_reachability(shape, blocks):
    text = shapes.generate(shape, blocks, 1)
    graph = parse_cfg(text)
    assert abs(len(graph) - blocks) <= 3 + blocks // 10
    assert len(nx.descendants(graph, "entry")) == len(graph) - 1
    assert len(text) < 1000 + 500 * blocks


@every_shape
def test_only_the_irreducible_shape_is_irreducible(shape):
    for seed in range(10):
        graph = parse_cfg(shapes.generate(shape, 5 + 4 * seed, seed))
        assert is_reducible(graph) == (shape != "irreducible")


@every_shape
def test_phis_are_used_and_not_trivial(shape):
    text = shapes.generate(shape, 120, 2)
    for name, operands in re.findall(r"(%\S+) = phi i32 (.*)", text):
        assert len(set(re.findall(r"\[ (\S+),", operands)) - {name}) > 1
        other_text = text.replace(f"{name} = phi i32 {operands}", "")
        assert re.search(re.escape(name) + r"(?![\w.])", other_text)


@every_shape
def test_inputs_cover_much_of_a_long_function(shape):
    sites = itertools.count()
    text = re.sub(
        r"call void @emit\(.*",
        lambda _: f"call void @emit(i32 {next(sites)})",
        shapes.generate(shape, 300, 3),
    )
    reached = {site for _, trace in jit.run(text) for site in trace}
    assert len(reached) > 0.35 * next(sites)


def test_text_does_not_depend_on_the_hash_seed():
    samples = [shapes.choose_sample_arguments(seed, wave="tokens") for seed in range(20)]
    script = "from harness.generators.shapes import generate\n"
    script += f"print([generate(**arguments) for arguments in {samples}])"
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", script], cwd=ROOT, env={**os.environ, "PYTHONHASHSEED": seed}
        )
        for seed in "12"
    )
    assert first == second


@pytest.mark.parametrize(
    "pattern",
    [
        r"br i1 \S+, label (\S+), label \1\n",
        r"switch i32 \S+, label (\S+) \[\n.*label \1\n",
        r"\n(\S+):\n  br label %\1\n",
        r"phi .*%dead",
        r"\n  unreachable",
        r"phi i1 ",
        r"phi ptr ",
        r"phi <2 x i32> ",
        r"phi %pair.type ",
    ],
)
def test_corner_cases_appear_only_on_request(pattern):
    assert re.search(pattern, shapes.generate("c-like", 600, 0, corner_cases=True))
    assert not re.search(pattern, shapes.generate("c-like", 600, 0))


def test_numbering_preserves_behavior():
    named, numbered = (shapes.generate("gotos", 40, 0, numbered=flag) for flag in (False, True))
    assert set(re.findall(r"%[a-z][\w.]*", numbered)) == {"%a", "%b"}
    assert jit.run(named) == jit.run(numbered)


def test_stores_and_calls_give_the_same_trace():
    calls, stores = (shapes.generate("c-like", 40, 0, effects=kind) for kind in ("call", "store"))
    assert "call " not in stores
    assert jit.run(calls) == jit.run(stores)
    assert all(trace for _, trace in jit.run(stores))


def test_each_wave_call_has_a_token_and_a_unique_site():
    text = shapes.generate("c-like", 300, 0, wave="tokens")
    calls = re.findall(r"call i32 @wave.*\(token %([a-z]+)\d*\) \], !site (!\d+)", text)
    numbers = dict(re.findall(r"^(!\d+) = !\{i32 (\d+)\}", text, re.MULTILINE))
    assert len({numbers[site] for _, site in calls}) == text.count("call i32 @wave")
    assert {kind for kind, _ in calls} == {"token", "heart", "anchor"}


def test_hints_attach_loop_and_profile_metadata():
    text = shapes.generate("big-switch", 20, 0, hints=True)
    assert re.search(r"label %dispatch, label %exit.*!llvm.loop", text)
    assert "!prof" in shapes.generate("ladder", 20, 0, hints=True)


def test_distinct_hints_name_their_loop_and_edges():
    kinds = set()
    for seed in range(10):
        text = shapes.generate("c-like", 60, seed, hints="distinct")
        graph, origins = parse_cfg(text), hints.parse_loop_ids(text)
        names, bodies = list(graph), re.split(r"(?m)^\S+:\n", text)[1:]
        ids = [(re.findall(r"!llvm.loop (!\d+)", body) or [None])[0] for body in bodies]
        assert set(origins) == set(ids) - {None}
        for loop_id, (header, latches) in origins.items():
            assert latches == [block for block, latch_ids in enumerate(ids) if latch_ids == loop_id]
            back_edge_sources = [
                n for n in map(names.index, graph.predecessors(names[header])) if n >= header
            ]
            assert set(latches) <= set(back_edge_sources)
            if len(back_edge_sources) > 1:
                latch_ids = {ids[latch] for latch in back_edge_sources}
                kinds.add(
                    "partly" if None in latch_ids else "differ" if len(latch_ids) > 1 else "agree"
                )
    assert kinds == {"agree", "differ", "partly"}


def test_fast_math_flags_are_valid_and_unflagged_phis_receive_nan():
    text = shapes.generate("gotos", 200, 0, corner_cases=True, types=("float",), effects="none")

    def collect_phi_values(flags):
        """Return the bits of each value that passes through a phi with `flags`."""
        numbers, blocks = itertools.count(), re.split(r"(?m)(?=^  (?:br|switch|ret) )", text)
        for index, block in enumerate(blocks):
            for phi in re.findall(rf"(%\S+) = phi {flags}float", block):
                observed = f"%seen{next(numbers)}"
                blocks[index] += (
                    f"{observed} = bitcast float {phi} to i32 call void @emit(i32 {observed})\n"
                )
        return {bits for _, trace in jit.run("".join(blocks)) for bits in trace}

    infinity, nan = 0x7F800000, 0x7FC00000
    assert 0 < min(collect_phi_values("[a-z ]+ ")) <= max(collect_phi_values("[a-z ]+ ")) < infinity
    assert {infinity, nan} < collect_phi_values("")


def test_branch_uses_a_phi_of_conditions():
    text = shapes.generate("gotos", 200, 0, corner_cases=True, types=("i1",))
    conditions = set(re.findall(r"br i1 (%\w+)", text))
    pairs = re.findall(r"(%test\d*) = phi i1 \[ (%cmp\d*), \S+ \]\n", text)
    assert any(conditions.issuperset(pair) for pair in pairs)
    assert all(isinstance(result, int) for result, _ in jit.run(text))


def test_multi_exit_property_matches_the_graph():
    observed = set()
    for seed in range(60):
        graph = parse_cfg(shapes.generate("structured", 25, seed))
        cycles = [cycle for cycle in nx.strongly_connected_components(graph) if len(cycle) > 1]
        has_several_exits = any(len(list(nx.edge_boundary(graph, cycle))) > 1 for cycle in cycles)
        assert (
            shapes.describe_source("structured", 25, seed).multi_exit_loop or not has_several_exits
        )
        observed.add(has_several_exits)
    assert observed == {False, True}


def test_options_disable_loop_exits_and_step_continues():
    default = shapes.describe_source("structured", 500, 0)
    restricted = shapes.describe_source(
        "structured", 500, 0, loop_exits=False, step_continues=False
    )
    assert (default.multi_exit_loop, default.step_continue) == (True, True)
    assert (restricted.multi_exit_loop, restricted.step_continue) == (False, False)
    assert 3 <= restricted.depth <= 7


@pytest.mark.parametrize(
    "arguments",
    [{"shape": "round"}, {"blocks": 4}, {"effects": "loud"}, {"wave": "sine"}, {"uniform": "few"}],
)
def test_invalid_arguments_raise(arguments):
    with pytest.raises(ValueError):
        shapes.generate_sample(0, **arguments)
