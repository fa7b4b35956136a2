"""`raise-switch` recovers the switch from any tree of compares on one value."""

import itertools
import random

import pytest

from harness.drivers.host import run_opt
from harness.drivers.tools import scaled
from harness.generators import shapes
from harness.oracles import jit
from harness.oracles.measures import parse_first_function
from llvm_structurize import structurize

PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
EVERY_BYTE = [(a, 0) for a in range(256)]


def generate_compare_tree(seed):
    """Return a function with random compares of one i8, some with an offset. Leaves share a
    join."""
    rng, lines, incoming = random.Random(seed), [], []

    def add_test(name, depth):
        value = "%x"
        lines.append(f"{name}:")
        if rng.random() < 0.3:
            value = f"%{name}.offset"
            lines.append(f"{value} = {rng.choice(('add', 'sub'))} i8 %x, {rng.randint(-128, 127)}")
        constant = rng.choice((-128, -1, 0, 127, rng.randint(-128, 127), rng.randint(-128, 127)))
        lines.append(f"%{name}.test = icmp {rng.choice(PREDICATES)} i8 {value}, {constant}")
        sides = [f"{name}t", f"{name}f"]
        if depth == 0 or rng.random() < 0.3:
            sides[rng.randrange(2)] = "join"
            incoming.append(f"[ {rng.randrange(3)}, %{name} ]")
        lines.append(f"br i1 %{name}.test, label %{sides[0]}, label %{sides[1]}")
        for side in (side for side in sides if side != "join"):
            if depth:
                add_test(side, depth - 1)
            else:
                lines.extend(
                    [f"{side}:", f"call void @emit(i32 {len(incoming)})", "br label %join"]
                )
                incoming.append(f"[ 9, %{side} ]")

    add_test("n", 3)
    preamble = [
        "declare void @emit(i32)",
        "define i32 @f(i32 %a, i32 %b) {",
        "%x = trunc i32 %a to i8",
    ]
    epilogue = ["join:", f"%r = phi i32 {', '.join(incoming)}", "ret i32 %r", "}"]
    return "\n".join([*preamble, "br label %n", *lines, *epilogue, ""])


def get_branch_opcodes(text):
    return [b.terminator.opcode for b in parse_first_function(text).blocks if len(b.successors) > 1]


def test_random_i8_trees_keep_their_behavior():
    raised_count = 0
    for seed in range(scaled(40, 2000)):
        before = generate_compare_tree(seed)
        after = structurize(before, "raise-switch")
        jit.assert_same_behavior(before, after, EVERY_BYTE)
        raised_count += get_branch_opcodes(after) == ["switch"]
    assert raised_count > 30


@pytest.mark.parametrize("passes", ["raise-switch", "raise-switch,structurizecfg<else-first>"])
def test_switches_that_llvm_lowered_keep_their_behavior(passes):
    for shape, seed in itertools.product(("big-switch", "c-like"), range(scaled(5, 300))):
        before = shapes.generate(shape, 30, seed, corner_cases=seed % 2)
        lowered = run_opt(before, "-passes=lower-switch")
        jit.assert_same_behavior(before, structurize(lowered, passes, verify_each=True))


def test_a_lowered_switch_is_one_switch_again():
    before = shapes.generate("big-switch", 30, 0)
    lowered = run_opt(before, "-passes=lower-switch")
    assert "switch" not in get_branch_opcodes(lowered)
    assert get_branch_opcodes(structurize(lowered, "raise-switch")).count("switch") == 1


@pytest.mark.parametrize(
    "change",
    [
        ("%two = icmp", "call void @emit(i32 7)\n  %two = icmp"),
        ("call void @emit(i32 2)", "%bit = zext i1 %two to i32\n  call void @emit(i32 %bit)"),
        ("i32 %a, 2", "i32 %b, 2"),
        ("eq i32 %a, 2", "sgt i32 %a, 5000"),
    ],
    ids=["side-effect", "other-use", "other-value", "too-many-cases"],
)
def test_block_that_is_not_a_pure_case_test_is_kept(change):
    text = """declare void @emit(i32)
define void @f(i32 %a, i32 %b) {
entry:
  %one = icmp slt i32 %a, 1
  br i1 %one, label %done, label %second
second:
  %two = icmp eq i32 %a, 2
  br i1 %two, label %done, label %arm
arm:
  call void @emit(i32 2)
  br label %done
done:
  ret void
}
"""
    assert get_branch_opcodes(structurize(text, "raise-switch")) == ["switch"]
    assert structurize(text.replace(*change), "raise-switch") == text.replace(*change)


@pytest.mark.parametrize(("type_", "is_raised"), [("i64", True), ("i128", False)])
def test_only_a_key_of_up_to_64_bits_is_raised(type_, is_raised):
    text = (
        f"define i32 @f({type_} %x) {{\nentry:\n  %low = icmp slt {type_} %x, 5\n"
        f"  br i1 %low, label %a, label %next\nnext:\n  %is = icmp eq {type_} %x, 7\n"
        "  br i1 %is, label %b, label %c\na:\n  ret i32 1\nb:\n  ret i32 2\nc:\n  ret i32 3\n}\n"
    )
    assert ("switch" in structurize(text, "raise-switch")) is is_raised
