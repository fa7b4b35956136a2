"""A hub forwards the arguments of each edge to that edge's original target."""

from harness.drivers.core import build_function, format_function
from llvm_structurize.analysis.cfg import ControlFlowGraph
from llvm_structurize.analysis.uniformity.coalescing import CoalescingClasses, SlotAllocator
from llvm_structurize.transforms.utils import add_hub, move_before_targets

GRAPH = "s -> a b c; a -> x; b -> y; c -> z; x; y; z"
CODE = {"x": "%p = phi i32 [ 1, %a ]", "y": "%q = phi i64 [ 2, %b ]", "z": "%r = phi i32 [ 3, %c ]"}


def insert_hub(edge_count):
    function = build_function(GRAPH, **CODE)
    edges = [block.terminator.edges[0] for block in function.blocks[1 : 1 + edge_count]]
    slots = SlotAllocator(function, CoalescingClasses(function, ControlFlowGraph(function)))
    hub = add_hub(function, "hub", {edge.target: [edge] for edge in edges}, slots)
    move_before_targets(function, [hub])
    return hub, format_function(function)[1:5]


def test_two_targets_are_selected_by_a_flag():
    hub, lines = insert_hub(2)
    assert lines == [
        "a: -> hub(true, 1, _)",
        "b: -> hub(false, _, 2)",
        "c: -> z(3)",
        "hub(%flag, %merged, %merged1): -> x(%merged) y(%merged1)",
    ]
    assert hub.terminator.value == "%flag"


def test_three_targets_use_a_selector_and_share_parameters_by_type():
    hub, lines = insert_hub(3)
    assert lines == [
        "a: -> hub(0, 1, _)",
        "b: -> hub(1, _, 2)",
        "c: -> hub(2, 3, _)",
        "hub(%selector, %merged, %merged1): -> x(%merged) y(%merged1) z(%merged)",
    ]
    assert (hub.terminator.value, hub.terminator.cases) == ("%selector", ["1", "2"])
