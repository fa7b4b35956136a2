"""`merge-ifs` joins consecutive ifs on one condition, and preserves behavior."""

import random

import pytest

from harness.drivers.tools import scaled
from harness.oracles import jit
from llvm_structurize import Module, structurize

ARMS = {
    "load": "%l{n} = load i32, ptr @word\n %y{n} = add i32 {x}, %l{n}\n br label %end{n}",
    "block": "call void @emit(i32 {x})\n %y{n} = add i32 {x}, {n}\n br label %end{n}",
    "early return": "%e{n} = icmp eq i32 %b, {n}\n br i1 %e{n}, label %return{n}, label %rest{n}\n"
    "return{n}:\n ret i32 {x}\nrest{n}:\n %y{n} = mul i32 {x}, 3\n br label %end{n}",
    "loop": "br label %loop{n}\nloop{n}:\n %i{n} = phi i32 [ 0, %arm{n} ], [ %y{n}, %loop{n} ]\n"
    " call void @emit(i32 {x})\n %y{n} = add i32 %i{n}, 1\n %m{n} = icmp ult i32 %y{n}, 3\n"
    " br i1 %m{n}, label %loop{n}, label %end{n}",
}
BETWEEN = {
    "nothing": "",
    "independent": "%z{n} = xor i32 %b, {n}",
    "dependent": "%z{n} = xor i32 %x{n}, %b",
    "effect": "%z{n} = xor i32 %b, {n}\n call void @emit(i32 %z{n})",
}


def build_ifs(ifs):
    """Return consecutive `ifs`, each (condition, is_negated, arm, code after it, is_read)."""
    lines, value, results = [], "%a", ["%a"]
    for n, (condition, is_negated, arm, between, is_read) in enumerate(ifs):
        targets = [f"label %arm{n}", f"label %join{n + 1}"][:: -1 if is_negated else 1]
        lines += [
            f"br i1 {condition}, {', '.join(targets)}\narm{n}:",
            ARMS[arm].format(n=n, x=value),
            f"end{n}:\n br label %join{n + 1}\njoin{n + 1}:",
            f"%x{n} = phi i32 [ %y{n}, %end{n} ], [ {value}, %join{n} ]",
            BETWEEN[between].format(n=n),
        ]
        results += [f"%x{n}"] + ([f"%z{n}"] if BETWEEN[between] else [])
        value = results[-1] if is_read else f"%x{n}"
    lines += [f"call void @emit(i32 {result})" for result in results]
    body = "\n".join(lines)
    return (
        "@word = global i32 7\ndeclare void @emit(i32)\ndefine i32 @f(i32 %a, i32 %b) {\njoin0:\n"
        f"%c = icmp ult i32 %a, %b\n%d = icmp slt i32 %a, 3\n{body}\nret i32 {value}\n}}\n"
    )


def count_branches_on(condition, text):
    return sum(block.terminator.value == condition for block in Module(text).function("f").blocks)


@pytest.mark.parametrize("arm", ARMS)
@pytest.mark.parametrize(
    ("between", "is_read", "is_negated", "expected_count"),
    [
        ("nothing", False, False, 1),
        ("independent", True, False, 1),
        ("dependent", False, False, 1),
        ("dependent", True, False, 2),
        ("effect", False, False, 2),
        ("nothing", False, True, 2),
    ],
)
def test_two_ifs(arm, between, is_read, is_negated, expected_count):
    before = build_ifs(
        [("%c", False, arm, between, is_read), ("%c", is_negated, arm, "nothing", False)]
    )
    after = structurize(before, "merge-ifs")
    assert count_branches_on("%c", after) == expected_count
    jit.assert_same_behavior(before, after)


def test_two_arithmetic_arms_are_not_merged():
    before = build_ifs([("%c", False, "load", "nothing", False)] * 2)
    before = before.replace("load i32, ptr @word", "mul i32 %b, 7")
    assert structurize(before, "merge-ifs") == before


def test_hoisted_call_loses_noundef():
    before = build_ifs([("%c", False, "block", "independent", True)] * 2)
    before = before.replace("xor i32 %b, 0", "call noundef i32 @llvm.ctpop.i32(i32 %b)")
    after = structurize(before + "declare i32 @llvm.ctpop.i32(i32)\n", "merge-ifs")
    assert count_branches_on("%c", after) == 1
    assert "noundef" not in after


def test_generated_sequences_keep_their_behavior():
    changed_count, count = 0, scaled(20, 2000)
    for seed in range(count):
        choose = random.Random(seed).choice
        ifs = [
            (
                choose(["%c"] * 5 + ["%d"]),
                choose([seed % 2 == 0] * 5 + [seed % 2 == 1]),
                choose(list(ARMS)),
                choose(list(BETWEEN)),
                choose([False, True]),
            )
            for _ in range(8)
        ]
        before = build_ifs(ifs)
        after = structurize(before, "merge-ifs")
        jit.assert_same_behavior(before, after)
        changed_count += after != before
    assert changed_count >= count // 2
