"""A return tail is duplicated regardless of the budget only if it is short and has no store."""

import pytest

from harness.drivers.core import build_function
from llvm_structurize.analysis.cfg import ControlFlowGraph
from llvm_structurize.transforms.tail_duplication import CloneBudget, duplicate_tails

EARLY_EXITS = "a -> tail b; b -> tail c; c -> tail d; d -> tail; tail"
STORE = "store i32 0, ptr @cell"


def build_additions(count):
    return "; ".join(f"%sum{n} = add i32 %key, {n}" for n in range(count))


@pytest.mark.parametrize(
    ("tail", "percent", "is_duplicated"),
    [
        (build_additions(4), 1, True),
        (build_additions(5), 1, False),
        (STORE, 1, False),
        (STORE, 1000, True),
        (build_additions(12), 1000, True),
        (build_additions(13), 1000, False),
        (build_additions(1), 0, False),
        ("", 0, True),
    ],
    ids=["4", "5", "store", "budgeted store", "budgeted 12", "budgeted 13", "no budget", "bare"],
)
def test_duplication_depends_on_size_stores_and_budget(tail, percent, is_duplicated):
    function = build_function(EARLY_EXITS, tail=tail)
    assert (
        duplicate_tails(function, ControlFlowGraph(function), CloneBudget(function, percent))
        == is_duplicated
    )
    assert sum(not block.successors for block in function.blocks) == (4 if is_duplicated else 1)


def test_clone_is_named_after_its_original():
    function = build_function("a -> tail b; b -> tail c; c -> tail; tail", tail=build_additions(1))
    duplicate_tails(function, ControlFlowGraph(function), None)
    names = [(block.name, *block.definitions) for block in function.blocks[3:]]
    assert names == [("tail", "%sum0"), ("tail.copy", "%sum0.copy"), ("tail.copy1", "%sum0.copy1")]
