"""`verify<spirv>` agrees with spirv-val, on the pass's output and on mutated copies of it.

llc would hide most mutations or crash on them, so each graph is printed twice with no values in it:
as IR for the verifier, and as SPIR-V assembly, under maximal reconvergence, for spirv-val.
"""

import copy
import functools
import random
import re

import pytest

from harness.drivers import spirv
from harness.drivers.tools import scaled
from harness.generators import shapes
from harness.generators.sketch import SketchBlock, build_outline, format_sketch, parse_sketch
from llvm_structurize import StructurizeError, parse_module, spirv_merges, structurize
from llvm_structurize.ir import Switch


@functools.cache
def generate_structured_graph(seed):
    shape = ("c-like", "c-like", "c-like", "irreducible", "gotos", "nested-loops")[seed % 6]
    text = shapes.generate(shape, 6 + seed % 17, seed, corner_cases=seed % 5 == 0, effects="none")
    (function,) = parse_module(structurize(text, "spirv-structurizer")).functions
    name = {block: f"b{index}" for index, block in enumerate(function.blocks)}
    declared = {m.header: [name[b] for b in m[1:3] if b] for m in spirv_merges(function)}
    return [
        SketchBlock(
            name[block],
            [name[target] for target in block.successors],
            declared.get(block, []),
            isinstance(block.terminator, Switch),
        )
        for block in function.blocks
    ]


def format_ir(graph):
    return build_outline(format_sketch(graph), work="")


PREAMBLE = """OpCapability Shader
OpExtension "SPV_KHR_maximal_reconvergence"
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main "main"
OpExecutionMode %main LocalSize 1 1 1
OpExecutionMode %main MaximallyReconvergesKHR
%void = OpTypeVoid
%signature = OpTypeFunction %void
%bool = OpTypeBool
%int = OpTypeInt 32 0
%test = OpUndef %bool
%key = OpUndef %int
%main = OpFunction %void None %signature"""


def format_assembly(graph):
    lines = [PREAMBLE]
    for node in graph:
        lines.append(f"%{node.name} = OpLabel")
        if node.notes:
            opcode = "OpSelectionMerge" if len(node.notes) == 1 else "OpLoopMerge"
            lines.append(f"{opcode} %{' %'.join(node.notes)} None")
        labels = [f"%{name}" for name in node.targets]
        if node.is_switch:
            pairs = " ".join(f"{key} {label}" for key, label in enumerate(labels[1:]))
            lines.append(f"OpSwitch %key {labels[0]} {pairs}")
        else:
            opcode = ("OpReturn", "OpBranch", "OpBranchConditional %test")[len(labels)]
            lines.append(" ".join([opcode, *labels]))
    return "\n".join(lines) + "\nOpFunctionEnd\n"


def get_our_diagnostic(graph):
    (function,) = parse_module(format_ir(graph)).functions
    try:
        spirv_merges(function)
    except StructurizeError as error:
        return str(error)
    return None


def get_spirv_val_diagnostic(graph):
    spv = spirv.assemble(format_assembly(graph))
    try:
        spirv.validate(spv)
    except spirv.ToolError as error:
        return str(error)
    return None


# Each mutation modifies a graph in place, and raises IndexError if it does not apply.


def choose_label(graph, rng):
    return rng.choice(graph[1:]).name


def choose_header(graph, rng):
    return rng.choice([node for node in graph if node.notes])


def choose_switch(graph, rng):
    return rng.choice([node for node in graph if node.is_switch])


def choose_declared_label(graph, rng):
    return rng.choice(choose_header(graph, rng).notes)


def drop_merge(graph, rng):
    choose_header(graph, rng).notes = []


def add_merge(graph, rng):
    node = rng.choice([node for node in graph if node.targets])
    node.notes = [choose_label(graph, rng) for _ in range(rng.choice((1, 1, 2)))]


def swap_merges(graph, rng):
    first, second = choose_header(graph, rng).notes, choose_header(graph, rng).notes
    first[0], second[-1] = second[-1], first[0]


def share_merge(graph, rng):
    notes = choose_header(graph, rng).notes
    notes[rng.randrange(len(notes))] = choose_declared_label(graph, rng)


def retarget_merge(graph, rng):
    choose_header(graph, rng).notes[0] = choose_label(graph, rng)


def retarget_continue(graph, rng):
    loop = rng.choice([node for node in graph if len(node.notes) == 2])
    loop.notes[1] = rng.choice((loop.name, *(choose_label(graph, rng) for _ in range(4))))


def retarget_edge(graph, rng):
    targets = rng.choice([node.targets for node in graph if node.targets])
    targets[rng.randrange(len(targets))] = rng.choice((choose_label, choose_declared_label))(
        graph, rng
    )


def add_edge(graph, rng):
    targets = rng.choice([n.targets for n in graph if n.is_switch or len(n.targets) < 2])
    targets.append(rng.choice((choose_label, choose_declared_label))(graph, rng))


def drop_edge(graph, rng):
    targets = rng.choice([n.targets for n in graph if len(n.targets) > n.is_switch])
    del targets[rng.randrange(len(targets))]


def reorder_cases(graph, rng):
    rng.shuffle(choose_switch(graph, rng).targets)


def join_cases(graph, rng):
    cases = choose_switch(graph, rng).targets
    node = rng.choice([node for node in graph if node.name in cases and node.targets])
    node.targets[-1] = rng.choice(cases)


def convert_to_switch(graph, rng):
    rng.choice([node for node in graph if node.targets]).is_switch = True


def move_block(graph, rng):
    node = graph.pop(graph.index(rng.choice(graph[1:])))
    graph.insert(rng.randint(1, len(graph)), node)


MUTATIONS = (
    *(drop_merge, add_merge, swap_merges, share_merge, retarget_merge, retarget_continue),
    *(retarget_edge, add_edge, drop_edge, reorder_cases, join_cases, convert_to_switch, move_block),
)


def generate_mutants(mutation, count):
    """Yield `count` graphs changed by `mutation`. A third also get a second, random mutation."""
    rng = random.Random(mutation.__name__)
    while count:
        original = generate_structured_graph(rng.randrange(scaled(100, 1000)))
        graph = copy.deepcopy(original)
        try:
            for each_mutation in (mutation, rng.choice(MUTATIONS))[: rng.choice((1, 1, 2))]:
                each_mutation(graph, rng)
        except IndexError:
            continue
        if graph != original:
            count -= 1
            yield graph


def test_both_accept_the_output_of_the_pass():
    for graph in map(generate_structured_graph, range(scaled(30, 1000))):
        assert (get_our_diagnostic(graph), get_spirv_val_diagnostic(graph)) == (None, None), (
            format_sketch(graph)
        )


@pytest.mark.parametrize("mutation", MUTATIONS)
def test_both_agree_on_mutated_graphs(mutation):
    rejected_count = 0
    for graph in generate_mutants(mutation, scaled(40, 1000)):
        actual, expected = get_our_diagnostic(graph), get_spirv_val_diagnostic(graph)
        assert bool(actual) == bool(expected), f"{format_sketch(graph)}\n{actual or expected}"
        assert not actual or re.search(r"block %b\d+ \[[a-z-]+\] ", actual)
        rejected_count += bool(actual)
    assert rejected_count


@pytest.mark.parametrize(
    ("rule", "block", "text"),
    [
        ("terminator", "a", "a -> b : b; b"),
        ("terminator", "x", "a; x -> y : y; y"),
        ("two-targets", "a", "a -> b b : b; b"),
        ("selection", "a", "a -> b c; b; c"),
        ("selection", "a", "a => b c; b; c"),
        ("merge", "b", "a -> b m : m; b -> c m : m; c -> m; m"),
        ("merge", "b", "a -> b m : m; b -> c d : a2; c; d; m -> a2; a2"),
        ("continue", "h", "a -> h; h -> m : m m; m -> h"),
        ("continue", "h", "a -> h; h -> k : m h; k -> h m; m"),
        ("continue", "r", "a -> h; h -> k m : m k; k -> r l : l; r; l -> h; m"),
        ("continue", "h", "a -> k; k; h -> b m : m k; b -> h; m"),
        ("back-edge", "b", "a -> b; b -> b"),
        ("back-edge", "y", "a; x -> y; y -> x"),
        ("exit", "k", "a -> h; h -> k m : m k; k -> m; m"),
        ("back-edge", "b", "a -> h; h -> b m : m k; b -> h k; k -> h; m"),
        ("exit", "c", "a -> b m : m; b -> c n : n; c -> m; n -> m; m"),
        ("case", "s", "a -> h; h -> s m : m k; s => e k : e; e -> k; k -> h; m"),
        ("fall-through", "c", "a => m b c : m; b -> m; c -> b; m"),
        ("fall-through", "d", "a => m b c d : m; b -> d; c -> d; d -> m; m"),
        ("reconvergence", "j", "a -> b c : m; b -> j; c -> j; j -> m; m"),
        ("order", "c", "a -> b; c; b -> c"),
    ],
)
def test_diagnostic_names_the_rule_and_the_block(rule, block, text):
    diagnostic = get_our_diagnostic(parse_sketch(text))
    assert f"block %{block} [{rule}]" in diagnostic
    assert get_spirv_val_diagnostic(parse_sketch(text))


@pytest.mark.parametrize(
    "text",
    [
        "a -> h; h -> h m : m h; m",
        "a -> b c : m; b; c; m",
        "a -> h; h -> m : m k; k -> h; m",
        "a => d b c : m; b -> d; d -> c; c -> m; m",
        "a => m b c : m; b -> r c; r; c -> m; m",
        "a -> h; h -> s m : m k; s => e b c : e; b -> m; c -> k; e -> k; k -> h; m",
        "a -> h; h -> k m : m k; k -> b l : l; b -> l; l -> h m; m",
    ],
)
def test_both_accept_valid_graphs_that_the_pass_does_not_emit(text):
    assert (
        get_our_diagnostic(parse_sketch(text)),
        get_spirv_val_diagnostic(parse_sketch(text)),
    ) == (None, None)


def build_nest(depth):
    headers = [f"h{level} -> h{level + 1} m{level} : m{level}" for level in range(depth)]
    merges = [f"m{level + 1} -> m{level}" for level in reversed(range(depth - 1))]
    return parse_sketch("; ".join([*headers, f"h{depth} -> m{depth - 1}", *merges, "m0"]))


def build_switch(pairs):
    return parse_sketch(f"a => m {'b ' * pairs}: m; b -> m; m")


@pytest.mark.parametrize(("shape", "limit"), [(build_nest, 1023), (build_switch, 16383)])
def test_the_limits_are_exact(shape, limit):
    assert get_our_diagnostic(shape(limit)) is None
    assert "[limit]" in get_our_diagnostic(shape(limit + 1))
    assert "exceed" in get_spirv_val_diagnostic(shape(limit + 1))


@pytest.mark.parametrize(
    "misplace",
    [lambda call: f"{call}\n{call}", lambda call: f"{call}\n%sum = add i32 %key, 1"],
    ids=["twice", "early"],
)
def test_merge_call_must_be_unique_and_last(misplace):
    text = re.sub(
        "call .*@llvm.*",
        lambda m: misplace(m[0]),
        format_ir(parse_sketch("a -> b m : m; b -> m; m")),
    )
    with pytest.raises(StructurizeError, match=r"block %a \[one-merge\]"):
        structurize(text, "verify<spirv>")
