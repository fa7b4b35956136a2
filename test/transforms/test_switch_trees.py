"""A switch's tree omits the compares that the path implies, and distributes the branch weights."""

import re

import pytest

from harness.oracles import jit
from llvm_structurize import StructurizeError, parse_module, structurize
from llvm_structurize.transforms.switches import limit_ranges

WEIGHTED_SWITCH = """
declare void @emit(i32)
define i32 @f(i32 %a) {
entry:
  switch i32 %a, label %end [ i32 1, label %low  i32 2, label %low  i32 5, label %end
                              i32 7, label %high ], !prof !0
low:
  call void @emit(i32 1)
  br label %end
high:
  call void @emit(i32 2)
  br label %end
end:
  ret i32 0
}
!0 = !{!"branch_weights", i32 100, i32 10, i32 20, i32 4, i32 40}
"""


def get_branch_weights(text):
    """Return the true and false weights of each branch in `text` that has any, in block order."""
    nodes = dict(re.findall(r'(?m)^(!\d+) = !{!"branch_weights", (.*)}', text))
    return [nodes[node].replace("i32 ", "") for node in re.findall(r"br i1 .*!prof (!\d+)", text)]


def test_each_leaf_takes_an_equal_share_of_the_default_weight():
    """The default has 100 + 4, and the two ranges 10 + 20 and 40."""
    assert get_branch_weights(structurize(WEIGHTED_SWITCH, "lower-switch")) == [
        "82, 92",
        "30, 52",
        "40, 52",
    ]


def test_if_chain_weighs_each_case_against_all_others():
    assert get_branch_weights(structurize(WEIGHTED_SWITCH, "structurizecfg")) == [
        "30, 144",
        "40, 134",
    ]


def build_i8_switch(values, default="ret i32 -1"):
    """Return a function that returns the index of the range in `values` that contains its
    argument."""
    cases = [
        f"i8 {value}, label %to{n}" for n, case_range in enumerate(values) for value in case_range
    ]
    arms = "".join(f"to{n}:\n  ret i32 {n}\n" for n in range(len(values)))
    return (
        "define i32 @f(i32 %a) {\nentry:\n  %x = trunc i32 %a to i8\n"
        f"  switch i8 %x, label %other [ {' '.join(cases)} ]\n{arms}other:\n  {default}\n}}\n"
    )


@pytest.mark.parametrize(
    ("case_range", "expected"),
    [
        (range(5, 6), ["%SwitchLeaf = icmp eq i8 %x, 5"]),
        (range(-128, 3), ["%SwitchLeaf = icmp sle i8 %x, 2"]),
        (range(9, 128), ["%SwitchLeaf = icmp sge i8 %x, 9"]),
        (range(4), ["%SwitchLeaf = icmp ule i8 %x, 3"]),
        (range(2, 6), ["%offset = sub i8 %x, 2", "%SwitchLeaf = icmp ule i8 %offset, 3"]),
    ],
)
def test_single_range_uses_the_cheapest_compare(case_range, expected):
    entry = (
        parse_module(structurize(build_i8_switch([case_range]), "lower-switch"))
        .function("f")
        .blocks[0]
    )
    assert [instruction.text for instruction in entry.instructions[1:]] == expected


def test_a_switch_that_is_kept_needs_no_edge_to_an_unreachable_default():
    before = build_i8_switch([[1], [3, 4], [6]], default="unreachable")
    function = parse_module(before).function("f")
    entry = function.blocks[0]
    assert limit_ranges(function, {entry: 4})
    assert [target.name for target in entry.successors] == ["to2", "to0", "to1", "to1"]
    jit.assert_same_behavior(before, str(function), [(1,), (3,), (4,), (6,)])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("switch i8", "switch %byte", "unsupported switch type '%byte': expected iN"),
        ("i8 5,", "i8 add (i8 2, i8 3),", r"unsupported case value 'add \(i8 2, i8 3\)'"),
    ],
)
def test_unsupported_type_or_case_is_rejected(old, new, message):
    with pytest.raises(StructurizeError, match=message):
        structurize("%byte = type i8\n" + build_i8_switch([[5]]).replace(old, new), "lower-switch")


@pytest.mark.parametrize("case", ["u0x85", "s0x85", "133", "-123", "zeroinitializer"])
def test_each_integer_literal_syntax_is_a_valid_case(case):
    before = build_i8_switch([[case], [1]])
    after = structurize(before, "lower-switch")
    jit.assert_same_behavior(before, after, [(value,) for value in (0, 1, 85, 123, 133)])


def test_a_switch_that_is_kept_has_a_weight_for_each_edge():
    """A range's weight is divided evenly, and a case with the default's target adds to its
    weight."""
    function = parse_module(WEIGHTED_SWITCH).function("f")
    entry = function.blocks[0]
    assert limit_ranges(function, {entry: 2})
    assert entry.terminator.cases == ["1", "2", "7"]
    assert function.module.metadata.get_branch_weights(entry.terminator.metadata, 4) == [
        104,
        15,
        15,
        40,
    ]
