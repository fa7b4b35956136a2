"""The edges into a bare `unreachable` are removed, and every other case keeps its target."""

import pytest

from harness.drivers.core import build_function
from llvm_structurize.analysis.cfg import ControlFlowGraph
from llvm_structurize.ir import Switch, Unreachable
from llvm_structurize.transforms.simplify_cfg import remove_unreachable_edges


def simplify_entry_terminator(graph, **code):
    """Return the entry's targets after simplification. The block `never` ends in `unreachable`."""
    function = build_function(graph, **code)
    next(block for block in function.blocks if block.name == "never").terminator = Unreachable()
    entry = function.blocks[0]
    entry.terminator.metadata = {"prof": "!0", "dbg": "!1"}
    changed = remove_unreachable_edges(ControlFlowGraph(function))
    assert list(entry.terminator.metadata) == (["dbg"] if changed else ["prof", "dbg"])
    cases = entry.terminator.cases if isinstance(entry.terminator, Switch) else []
    default, *others = (target.name for target in entry.successors)
    return " ".join(
        [default, *(f"{case}:{name}" for case, name in zip(cases, others, strict=False))]
    )


@pytest.mark.parametrize(
    ("graph", "expected"),
    [
        ("s -> never a; a; never", "a"),
        ("s -> a on; on -> never never; a; never", "a"),
        ("s -> a never b; a; b; never", "a 2:b"),
        ("s -> never a b c; a; b; c; never", "c 1:a 2:b"),
        ("s -> never a never; a; never", "a"),
        ("s -> never; never", "never"),
    ],
    ids=["branch", "transitive", "case", "default", "one remaining edge", "the only edge"],
)
def test_remaining_cases_keep_their_targets(graph, expected):
    assert simplify_entry_terminator(graph) == expected


def test_a_block_with_code_keeps_its_edge():
    graph = "s -> a on b; on -> never; a; b; never"
    assert simplify_entry_terminator(graph, on="call void @emit(i32 0)") == "a 1:on 2:b"
    assert simplify_entry_terminator(graph, never="call void @emit(i32 0)") == "a 1:on 2:b"
