"""Test that any number of early returns adds one nesting level and no phi."""

import itertools

import pytest

from harness.drivers.tools import scaled
from harness.oracles import jit
from harness.oracles.measures import (
    compute_nesting_depth,
    find_constructs,
    parse_first_function,
    walk_regions,
)
from llvm_structurize import scope_events, spirv_merges, structurize
from llvm_structurize.regions import If, region_tree

TYPES = {"void": "void", "integer": "i32", "struct": "{ i32, i1 }"}
TAILS = ("private", "shared", "direct")
ENCLOSING_DEPTHS = {"top": 0, "loop": 1, "switch": 1, "switch-in-loop": 2}
SHAPES = list(itertools.product(TYPES, TAILS, ENCLOSING_DEPTHS))

LOOP = "br label %loop\nloop:\n  %i = phi i32 [ 0, %entry ], [ %next, %latch ]\n  "
SWITCH = "switch i32 %b, label %after [ i32 1, label %guard0 i32 2, label %other ]"
OTHER = "br label %after\nother:\n  call void @emit(i32 -2)\n  br label %after\nafter:\n  "
LATCH = (
    "br label %latch\nlatch:\n  %next = add i32 %i, 1\n  %more = icmp ult i32 %next, 3\n"
    "  br i1 %more, label %loop, label %last"
)
ENCLOSING_CODE = {
    "top": ("br label %guard0", "br label %last"),
    "loop": (LOOP + "br label %guard0", LATCH),
    "switch": (SWITCH, OTHER + "br label %last"),
    "switch-in-loop": (LOOP + SWITCH, OTHER + "call void @emit(i32 -3)\n  " + LATCH),
}


def build_early_returns(
    return_count, type_name, tail, context, exit_code="store i32 -1, ptr @status"
):
    """Return @f with `return_count` early returns of the type `type_name`, inside `context`.

    `tail` is "private" for one `ret` each, "shared" for a common `ret` behind a block that runs
    `exit_code`, or "direct" for branches straight to a common `ret`.
    """
    type_, (before, after) = TYPES[type_name], ENCLOSING_CODE[context]

    def format_value(number):
        return {"void": "", "integer": str(number), "struct": f"{{ i32 {number}, i1 true }}"}[
            type_name
        ]

    def format_exit(number):
        return f"ret {type_} {format_value(number)}" if tail == "private" else "br label %tail"

    lines = ["@status = global i32 0", "declare void @emit(i32)"]
    lines += [f"define {type_} @f(i32 %a, i32 %b) {{", "entry:", before]
    for n in range(return_count):
        lines += [f"guard{n}:", f"call void @emit(i32 {n})", f"%bad{n} = icmp eq i32 %a, {n}"]
        target = "tail" if tail == "direct" else f"bail{n}"
        lines += [f"br i1 %bad{n}, label %{target}, label %guard{n + 1}"]
        lines += [f"bail{n}:", exit_code, format_exit(n)] * (tail != "direct")
    lines += [
        f"guard{return_count}:",
        after,
        "last:",
        "call void @emit(i32 -4)",
        format_exit(return_count),
    ]
    if tail != "private":
        name_prefix = "guard" if tail == "direct" else "bail"
        predecessors = [*(f"{name_prefix}{n}" for n in range(return_count)), "last"]
        pairs = ", ".join(
            f"[ {format_value(n)}, %{predecessor} ]" for n, predecessor in enumerate(predecessors)
        )
        result = (
            ["ret void"]
            if type_name == "void"
            else [f"%r = phi {type_} {pairs}", f"ret {type_} %r"]
        )
        lines += ["tail:", *result]
    return "\n".join([*lines, "}\n"])


def build_scaled_function(type_name, tail, context):
    """Return the function for these parameters. Each parameter value has one full-size
    combination."""
    large = {
        ("void", "direct", "switch"),
        ("integer", "private", "loop"),
        ("integer", "shared", "top"),
        ("struct", "shared", "switch-in-loop"),
    }
    return build_early_returns(
        1000 if (type_name, tail, context) in large else scaled(30, 1000), type_name, tail, context
    )


def get_phi_names(function):
    return {param.name for block in function.blocks for param in block.params}


@pytest.mark.parametrize(("type_name", "tail", "context"), SHAPES)
def test_scope_nest_depth(type_name, tail, context):
    nested = parse_first_function(
        structurize(build_scaled_function(type_name, tail, context), "scopenested")
    )
    assert compute_nesting_depth(nested) == ENCLOSING_DEPTHS[context] + 1
    assert get_phi_names(nested) <= {"%i", "%r"}


@pytest.mark.parametrize(("type_name", "tail", "context"), SHAPES)
def test_spirv_depth(type_name, tail, context):
    """Raise `max-depth` for many returns: by default over 32 are unified, since lavapipe nests
    them."""
    text = build_early_returns(scaled(30, 500), type_name, tail, context)
    passes = scaled("spirv-structurizer", "spirv-structurizer<max-depth=1023>")
    function = parse_first_function(structurize(text, passes))
    block_indices = {block: index for index, block in enumerate(function.blocks)}
    depth_deltas = [0] * len(block_indices)
    for merge in spirv_merges(function):
        depth_deltas[block_indices[merge.header]] += 1
        depth_deltas[block_indices[merge.merge]] -= 1
    assert max(itertools.accumulate(depth_deltas)) == ENCLOSING_DEPTHS[context] + 1
    assert get_phi_names(function) <= {"%i", "%r", "%r.part", "%r.part1"}


@pytest.mark.parametrize(("type_name", "tail", "context"), SHAPES)
def test_region_tree_depth(type_name, tail, context):
    root = region_tree(
        parse_first_function(build_scaled_function(type_name, tail, context)), jumps=True
    )
    assert max(depth for _, depth in walk_regions(root)) == ENCLOSING_DEPTHS[context] + 1
    assert not any(node.outputs for node in find_constructs(root) if isinstance(node, If))


@pytest.mark.parametrize("passes", ["scopenested", "terminal-exits"])
@pytest.mark.parametrize(("tail", "context"), list(itertools.product(TAILS, ENCLOSING_DEPTHS)))
def test_behavior_is_preserved(passes, tail, context):
    text = build_early_returns(8, "integer", tail, context)
    jit.assert_same_behavior(text, structurize(text, passes))


def test_each_early_exit_adds_a_level_without_terminal_exits():
    text = build_early_returns(30, "integer", "shared", "top")
    assert (
        compute_nesting_depth(
            parse_first_function(structurize(text, "scopenested<no-terminal-exits>"))
        )
        == 30
    )


def test_terminal_exits_gives_each_early_exit_a_return():
    function = parse_first_function(
        structurize(build_early_returns(30, "struct", "direct", "top"), "terminal-exits")
    )
    assert sum(block.terminator.opcode == "ret" for block in function.blocks) == 31


def test_early_exit_with_a_call_does_not_nest_outside_loops():
    text = build_early_returns(30, "integer", "shared", "switch", "call void @emit(i32 -1)")
    nested = parse_first_function(structurize(text, "scopenested"))
    assert compute_nesting_depth(nested) == 2
    assert get_phi_names(nested) <= {"%r"}


def test_an_arm_with_a_convergent_call_stays_after_its_loop():
    """Check the placement: inside the loop, lanes that exit in different iterations would execute
    the call separately."""
    text = build_early_returns(
        30, "integer", "private", "loop", "call void @emit(i32 -1) convergent"
    )
    nested = parse_first_function(structurize(text, "scopenested"))
    order = [block.name if block else type_name for type_name, block in scope_events(nested)]
    assert all(order.index(f"bail{n}") > order.index("dx.LoopExit") for n in range(30))
    assert compute_nesting_depth(nested) == 2
    assert get_phi_names(nested) == {"%i", "%selector"}
