"""`hoist-common` computes once what three consecutive ifs repeat, and preserves behavior."""

import pytest

from harness.oracles import jit
from llvm_structurize import structurize, validate_translation

CONVERSION = "uitofp i32 %a to float"


def build_ifs(operations, branch_suffix=""):
    """Return consecutive ifs, each of which emits the result of one of `operations`."""
    body = ""
    for n, operation in enumerate(operations):
        body += f"""  %c{n} = icmp sgt i32 %b, {2 * n - 2}
  br i1 %c{n}, label %arm{n}, label %join{n}{branch_suffix}
arm{n}:
  %f{n} = {operation}
  %w{n} = bitcast float %f{n} to i32
  call void @emit(i32 %w{n})
  br label %join{n}
join{n}:
"""
    return (
        "declare void @emit(i32)\ndefine i32 @f(i32 %a, i32 %b) {\nentry:\n"
        f'{body}  ret i32 0\n}}\n!0 = !{{!"branch_weights", i32 1, i32 9}}\n'
    )


@pytest.mark.parametrize("prefix", [[], ["sitofp i32 %a to float"]])
def test_common_instruction_is_hoisted(prefix):
    before = build_ifs([*prefix, *[CONVERSION] * 3])
    after = structurize(before, "hoist-common")
    assert after.count(CONVERSION) == 1
    assert after.index(CONVERSION) < after.index(f"br i1 %c{len(prefix)}")
    jit.assert_same_behavior(before, after)
    assert all(result.is_proved for result in validate_translation(before, after))


@pytest.mark.parametrize(
    "before",
    [
        build_ifs([CONVERSION] * 2),
        build_ifs([CONVERSION] * 3, ", !prof !0"),
        build_ifs(["uitofp nneg i32 %a to float", CONVERSION, CONVERSION]),
        build_ifs([f"uitofp i{bits} -1 to float" for bits in (8, 16, 32)]),
    ],
    ids=["two arms", "branch weights", "flags", "operand types"],
)
def test_other_instructions_stay(before):
    assert structurize(before, "hoist-common") == before
