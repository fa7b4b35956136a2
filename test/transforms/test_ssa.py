"""SSA repair adds a parameter exactly where a definition no longer dominates its use."""

from harness.drivers.core import build_function, build_state, format_block_order, format_function
from llvm_structurize.analysis.cfg import VirtualEdge
from llvm_structurize.transforms.ssa import remove_trivial_synthetic_phis

DEFINE, USE = "%v = add i32 %key, 1", "call void @emit(i32 %v)"
TWO_EXITS = "e -> h; h -> x b; b -> h y; x; y"
ONE_EXIT = "e -> h; h -> b; b -> h y; y"


def get_repaired_lines(graph, every=False, shortcuts=(), tree=None, **code):
    """Return the lines of the blocks of `graph` that the repair changes."""
    state = build_state(build_function(graph, **code))
    blocks_by_name = {block.name: block for block in state.function.blocks}
    state.add_virtual_edges(
        [
            VirtualEdge(blocks_by_name[source], blocks_by_name[target])
            for source, target in shortcuts
        ]
    )
    assert tree in (None, format_block_order(state.block_order))
    before = format_function(state.function)
    state.repair_ssa(all_values=every)
    return [line for line in format_function(state.function) if line not in before]


def test_bypassed_definition_gets_a_parameter():
    assert get_repaired_lines(TWO_EXITS, b=DEFINE, y=USE) == [
        "b: %v = add %key, 1 -> h y(%v)",
        "y(%v.out): call void @emit(%v.out)",
    ]


def test_definition_that_is_not_bypassed_is_unchanged():
    assert get_repaired_lines(ONE_EXIT, b=DEFINE, y=USE) == []
    assert get_repaired_lines(TWO_EXITS, h=DEFINE, y=USE) == []


def test_use_in_the_subtree_of_its_definition_is_unchanged():
    assert get_repaired_lines("e -> h; h -> x b; b -> c; c -> h y; x; y", b=DEFINE, c=USE) == []


def test_all_live_out_values_get_parameters_on_request():
    assert get_repaired_lines(ONE_EXIT, every=True, h=DEFINE, b=USE, y=USE) == [
        "b: call void @emit(%v) -> h y(%v)",
        "y(%v.out): call void @emit(%v.out)",
    ]


def test_the_parameter_is_on_the_root_of_the_subtree_and_serves_all_of_it():
    graph = "e -> h; h -> x b; b -> h y; x; y -> p q; p; q"
    assert get_repaired_lines(graph, b=DEFINE, p=USE, q=USE) == [
        "b: %v = add %key, 1 -> h y(%v)",
        "y(%v.out): -> p q",
        "p: call void @emit(%v.out)",
        "q: call void @emit(%v.out)",
    ]


def test_predecessors_of_a_new_parameter_are_repaired():
    graph = "e -> h; h -> x b; b -> y c; c -> h z; x; y -> z; z"
    assert get_repaired_lines(graph, tree="e(h(b(c) ^ x y z))", b=DEFINE, z=USE) == [
        "b: %v = add %key, 1 -> y(%v) c",
        "c: -> h z(%v)",
        "y(%v.out1): -> z(%v.out1)",
        "z(%v.out): call void @emit(%v.out)",
    ]


def test_a_parameter_and_an_argument_are_a_definition_and_a_use():
    code = {"b": "%v = phi i32 [ 1, %h ]", "z": "%r = phi i32 [ %v, %y ]"}
    assert get_repaired_lines("e -> h; h -> x b; b -> h y; x; y -> z; z", **code) == [
        "b(%v): -> h y(%v)",
        "y(%v.out): -> z(%v.out)",
    ]


def test_virtual_edge_needs_a_repair_only_if_the_definition_is_bypassed():
    code = {"shortcuts": ["ac"], "b": DEFINE, "c": USE}
    assert get_repaired_lines("a -> b; b -> c; c", tree="a(b c)", **code) == []
    assert get_repaired_lines("a -> b z; b -> c; c -> z; z", tree="a(b c z)", **code) == [
        "b: %v = add %key, 1 -> c(%v)",
        "c(%v.out): call void @emit(%v.out) -> z",
    ]


def test_trivial_synthetic_phis_are_removed():
    graph = "e -> h; h -> x b; b -> h y; x; y -> z; z"
    function = build_function(graph, b=DEFINE, y="%own = phi i32 [ 1, %b ]", z=USE)
    before = format_function(function)
    build_state(function).repair_ssa()
    assert "y(%own, %v.out): -> z" in format_function(function)
    remove_trivial_synthetic_phis(function)
    assert format_function(function) == before
