"""Which blocks are cloned instead of predicated, and the bound on code growth."""

import functools

import pytest

from harness.generators import shapes
from harness.generators.sketch import build_outline
from harness.oracles.measures import parse_first_function, walk_regions
from llvm_structurize import structurize
from llvm_structurize.regions import Code, region_tree

PASSES = ("scopenested", "spirv-structurizer")
SHARED = "entry -> a b; a -> shared x; b -> shared y; x -> end; y -> end; shared -> end; end"
STORE = "store i32 {number}, ptr @cell"


def count_clonable_instructions(function):
    """Count the instructions of `function` that only cloning adds. Predication adds only i1
    logic."""
    instructions = (i for block in function.blocks for i in block.instructions)
    return sum(i.opcode in ("store", "load", "mul", "add", "lshr") for i in instructions)


@functools.cache
def generate_programs():
    kinds = [(shape, seed) for shape in ("c-like", "gotos") for seed in range(4)]
    return [shapes.generate(shape, 50, seed, effects="none") for shape, seed in kinds]


def measure_growth(passes, options):
    """Yield each program's cloned instruction count, as a percentage of its size."""
    for text in generate_programs():
        before = parse_first_function(text)
        after = parse_first_function(structurize(text, f"{passes}<{options}>"))
        yield (
            100
            * (count_clonable_instructions(after) - count_clonable_instructions(before))
            / before.compute_sizes()["instructions"]
        )


@pytest.mark.parametrize("passes", PASSES)
def test_growth_stays_within_the_budget(passes):
    """Tail duplication is disabled, since short return tails do not count against the budget."""
    max_growth = {
        n: max(measure_growth(passes, f"no-terminal-exits;clone-budget={n}")) for n in (1, 2, 1000)
    }
    assert 0 < max_growth[1] <= 1 < max_growth[1000]
    assert max_growth[2] <= 2


@pytest.mark.parametrize("passes", PASSES)
def test_a_budget_of_zero_clones_nothing(passes):
    assert set(measure_growth(passes, "clone-budget=0")) == {0}


@pytest.mark.parametrize("passes", PASSES)
def test_shared_block_is_cloned_or_predicated(passes):
    cloned = structurize(build_outline(SHARED, STORE), f"{passes}<clone-budget=100>")
    assert (cloned.count("store i32 5,"), cloned.count("phi")) == (2, 0)
    predicated = structurize(build_outline(SHARED, STORE), f"{passes}<clone-budget=0>")
    assert predicated.count("store i32 5,") == 1
    assert "phi i1" in predicated


@pytest.mark.parametrize(("budget", "expected_count"), [(0, 1), (100, 2)])
def test_region_tree_clones_within_its_budget(budget, expected_count):
    function = parse_first_function(build_outline(SHARED, STORE))
    root = region_tree(function, jumps=True, terminal_exits=False, clone_budget=budget)
    nodes = [node for region, _ in walk_regions(root) for node in region.nodes]
    code = [each.text for node in nodes if isinstance(node, Code) for each in node.instructions]
    assert code.count("store i32 5, ptr @cell") == expected_count


@pytest.mark.parametrize("passes", PASSES)
@pytest.mark.parametrize(
    "effect",
    [
        "call void @emit(i32 {number})",
        "store volatile i32 {number}, ptr @cell",
        "store atomic i32 {number}, ptr @cell release, align 4",
        "%old{number} = atomicrmw add ptr @cell, i32 {number} monotonic",
    ],
)
def test_calls_and_ordered_accesses_are_never_cloned(passes, effect):
    result = structurize(build_outline(SHARED, effect), f"{passes}<clone-budget=1000>")
    assert result.count("i32 5") - result.count("!{i32 5}") == 1
