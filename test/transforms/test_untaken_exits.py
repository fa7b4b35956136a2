"""An untaken edge is removed only if it merely keeps the exit reachable."""

import pytest

from harness.drivers.core import build_function, format_function
from llvm_structurize.analysis.cfg import ControlFlowGraph
from llvm_structurize.transforms.simplify_cfg import remove_untaken_exits


@pytest.mark.parametrize(
    ("branch", "condition", "code", "expected"),
    [
        ("b x", "true", {}, "b"),
        ("x b", "false", {}, "b"),
        ("b x", "%test", {}, "b x"),
        ("b x", "false", {}, "b x"),
        ("h x", "true", {}, "h x"),
        ("b x", "true", {"x": "call void @emit(i32 0)"}, "b x"),
    ],
    ids=["true", "false", "not constant", "taken", "on a latch", "an exit with code"],
)
def test_only_an_untaken_edge_to_an_empty_exit_is_removed(branch, condition, code, expected):
    function = build_function(f"e -> h; h -> {branch}; b -> h; x", **code)
    header = function.blocks[1]
    header.terminator.value, header.terminator.metadata = condition, {"prof": "!0", "dbg": "!1"}
    assert remove_untaken_exits(ControlFlowGraph(function)) == (expected != branch)
    assert format_function(function)[1] == f"h: -> {expected}"
    assert header.terminator.metadata == {"dbg": "!1"} | (
        {"prof": "!0"} if expected == branch else {}
    )
