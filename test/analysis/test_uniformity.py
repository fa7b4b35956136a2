"""The uniformity analysis, compared with LLVM's, and on cases that isolate one rule each."""

import random

import pytest

from harness.drivers.tools import scaled
from harness.generators import kernels, shapes, sketch, small_graphs
from harness.generators.graph import Graph
from harness.oracles import llvm_uniformity
from llvm_structurize import parse_module
from llvm_structurize.analysis.cfg import ControlFlowGraph as AnalyzedGraph
from llvm_structurize.analysis.uniformity import Uniformity, sync_dependence
from llvm_structurize.analysis.uniformity.sync_dependence import AcyclicGraph
from llvm_structurize.ir import Module

AMDGPU = 'target triple = "amdgcn-amd-amdhsa"\n'


def iterate_with_llvm_results(modules):
    for module in modules:
        expected = llvm_uniformity.find_divergence(module)
        for function in Module(module).functions:
            yield function, expected[function.name]


def split_into_modules(probes):
    """Group `probes` into small modules, since LLVM's report takes quadratic time."""
    return [AMDGPU + "".join(probes[start : start + 100]) for start in range(0, len(probes), 100)]


def compare_with_llvm(*modules):
    """Assert that each value and branch that LLVM finds divergent in `modules` is so for us.

    Return the fraction of LLVM's uniform branches that our analysis proves uniform.
    """
    actual_count = expected_count = 0
    for function, (values, branches) in iterate_with_llvm_results(modules):
        uniformity = Uniformity(function)
        assert not [v for v in values if not uniformity.is_divergent(v)], str(function)
        for block in function.blocks:
            if len(block.successors) > 1:
                is_uniform = not uniformity.is_divergent_branch(block)
                assert not (is_uniform and block.name in branches), str(function)
                actual_count, expected_count = (
                    actual_count + is_uniform,
                    expected_count + (block.name not in branches),
                )
    return actual_count / expected_count


@pytest.mark.parametrize("batch", range(scaled(1, 50)))
def test_generated_kernels_agree_with_llvm(batch):
    functions = [kernels.generate_sample(seed) for seed in range(200 * batch, 200 * (batch + 1))]
    assert compare_with_llvm(kernels.build_module(functions)) > 0.9


def format_probe(name, graph, divergent):
    """Return a kernel in which each block has values that detect sync and temporal divergence."""
    cfg = Graph([[1], *([target + 1 for target in targets] for targets in graph)])
    lines = [f"define void @{name}(i1 %divergent, i1 inreg %uniform) {{", "b0:"]
    lines += ["%def0 = add i32 0, 0", "br label %b1"]
    for node, targets in enumerate(cfg.successors[1:], 1):
        inputs = ", ".join(
            f"[ {predecessor}, %b{predecessor} ]" for predecessor in cfg.predecessors[node]
        )
        lines += [f"b{node}:", f"%phi{node} = phi i32 {inputs}", f"%def{node} = add i32 0, 0"]
        lines.append(f"%use{node} = add i32 %def{cfg.idom[node]}, 0")
        condition = ["i1 %divergent" if node - 1 in divergent else "i1 %uniform"] * (
            len(targets) > 1
        )
        operands = ", ".join([*condition, *(f"label %b{target}" for target in targets)])
        lines.append(f"br {operands}" if targets else "ret void")
    return "\n".join([*lines, "}\n"])


def test_each_branch_of_small_graphs_agrees_with_llvm():
    graphs = list(small_graphs.enumerate_graphs(4))
    graphs = random.Random(0).sample(graphs, scaled(300, len(graphs)))
    probes = [
        format_probe(f"{small_graphs.format_name(graph)}.{node}", graph, {node})
        for graph in graphs
        for node, targets in enumerate(graph)
        if len(targets) > 1
    ]
    assert compare_with_llvm(*split_into_modules(probes)) > 0.5


def test_random_graphs_agree_with_llvm():
    rng, probes = random.Random(0), []
    while len(probes) < scaled(300, 20_000):
        size = rng.randint(5, 18)
        graph = [
            [min(node + rng.randint(1, 2), size), rng.randint(max(node - 3, 0), size)]
            for node in range(size)
        ] + [[]]
        if len(Graph(graph).order) == len(graph):
            probes.append(format_probe(f"g{len(probes)}", graph, rng.sample(range(size), 2)))
    assert compare_with_llvm(*split_into_modules(probes)) > 0.5


def test_a_divergent_exit_into_an_irreducible_cycle_makes_it_divergent():
    """The cycle of b4, b6, b7 and b9 has a divergent exit, and b7 enters that of b8 and b10."""
    graph = [[2, 1], [2, 9], [4, 8], [5, 8], [5, 10], [6, 3], [7, 5], [9, 12], [10, 6], [11, 7]]
    module = AMDGPU + format_probe("f", [*graph, [11, 11], [12, 12], []], {3, 4})
    uniformity = Uniformity(Module(module).functions[0])
    assert uniformity.is_divergent("%phi8") and uniformity.is_divergent("%def10")
    assert not uniformity.is_divergent("%phi3")
    assert compare_with_llvm(module) > 0


def analyze_sketch(description):
    """Return the analysis and blocks of `description`, where names starting with `d` diverge."""
    lines = sketch.parse_sketch(description)
    names = [line.name for line in lines]
    graph = [[names.index(target) for target in line.targets] for line in lines]
    divergent = {node for node, name in enumerate(names) if name[0] == "d"}
    function = Module(format_probe("f", graph, divergent)).functions[0]
    return Uniformity(function), dict(zip(names, function.blocks[1:], strict=True))


@pytest.mark.parametrize(
    ("description", "joins", "temporal", "controlled"),
    [
        ("d -> a j; a -> j; j", "j", "", "a"),
        ("u -> d b; d -> a j; a -> j; j -> z; b -> z; z", "j", "", "a"),
        ("u -> d j; d -> a j; a -> j; j", "j", "", "a"),
        ("d -> r u; r; u -> a j; a -> j; j", "", "", "r u a j"),
        ("u -> d b; d -> r j; r; b -> j; j", "", "", "r j"),
        ("h -> d z; d -> a l; a -> l; l -> h; z", "l", "", "a"),
        ("h -> d z; d -> a h; a -> h; z", "h", "", "a"),
        ("h -> d; d -> h z; z", "", "z", "h d"),
        ("d -> h z; h -> h a; a -> z; z", "z", "", "h a"),
        ("o -> h z; h -> d; d -> h l; l -> o; z", "", "l", "h d"),
        ("h -> d; d -> a l; a -> l z; l -> h; z", "l", "z", "h d a l"),
        ("u -> d b; d -> a j; a -> j; j -> b z; b -> d; z", "j", "", "a"),
    ],
)
def test_sync_temporal_and_control_dependence(description, joins, temporal, controlled):
    uniformity, blocks = analyze_sketch(description)

    def find_divergent_blocks(prefix):
        return {n for n, b in blocks.items() if uniformity.is_divergent(f"%{prefix}{b.name[1:]}")}

    assert find_divergent_blocks("phi") == set(joins.split())
    assert {n for n, b in blocks.items() if uniformity.is_divergent_join(b)} == set(joins.split())
    assert find_divergent_blocks("use") == set(temporal.split())
    assert any(map(uniformity.has_divergent_exit, blocks.values())) == bool(temporal)
    assert {n for n, b in blocks.items() if uniformity.is_controlled(b)} == set(controlled.split())


def test_divergent_entry_makes_the_entire_cycle_divergent():
    uniformity, blocks = analyze_sketch("d -> a b; a -> b; b -> a z; z")
    assert uniformity.is_divergent("%def2")
    assert uniformity.is_divergent_branch(blocks["b"])
    assert not uniformity.is_controlled(blocks["z"])


@pytest.mark.interpreted
def test_exhausted_budget_makes_every_join_divergent(monkeypatch):
    monkeypatch.setattr(sync_dependence, "_BASE_STEPS", 0)
    monkeypatch.setattr(sync_dependence, "_STEPS_PER_NODE", 0)
    assert (
        compare_with_llvm(
            kernels.build_module([kernels.generate_sample(seed) for seed in range(40)])
        )
        < 1
    )


@pytest.mark.parametrize("shape", [shape for shape in shapes.SHAPES if shape != "gotos"])
@pytest.mark.interpreted
def test_step_count_is_linear_in_large_functions(shape, monkeypatch):
    monkeypatch.setattr(sync_dependence, "_BASE_STEPS", 0)
    monkeypatch.setattr(sync_dependence, "_STEPS_PER_NODE", 15)
    function = Module(shapes.generate(shape, 2000, 0)).functions[0]
    dependence = sync_dependence.SyncDependence(AcyclicGraph(function, AnalyzedGraph(function)))
    for block in function.blocks:
        dependence.add_divergent_branch(block)
    assert not dependence.is_over_budget


def test_query_order_does_not_affect_results():
    for function in parse_module(
        kernels.build_module([kernels.generate_sample(s) for s in range(30)])
    ).functions:
        values = [v for b in function.blocks for v in (*b.definitions, *(p.name for p in b.params))]
        forward, backward = Uniformity(function), Uniformity(function)
        assert set(filter(forward.is_divergent, values)) == set(
            filter(backward.is_divergent, reversed(values))
        )
