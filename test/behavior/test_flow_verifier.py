"""Test that `verify<flow>` accepts Flow form, and names the offending block of a mutated
function."""

import pytest

from llvm_structurize import StructurizeError, structurize

VALID = """
declare token @llvm.experimental.convergence.anchor()
declare void @wave() convergent
define void @f(i1 %a, i1 %b, i1 %c, i1 %done) convergent {
entry:
  br label %head
head:
  %token = call token @llvm.experimental.convergence.anchor()
  br i1 %a, label %outer, label %latch
outer:
  br i1 %b, label %inner, label %join
inner:
  br label %join
join:
  br label %latch
latch:
  call void @wave() [ "convergencectrl"(token %token) ]
  br i1 %done, label %exit, label %head
exit:
  ret void
}
"""
USE = 'call void @wave() [ "convergencectrl"(token %token) ]'
LATCH = "br i1 %done, label %exit, label %head"
MUTATIONS = {
    "back edge on the true side": (LATCH, "br i1 %done, label %head, label %exit", "latch"),
    "loop without an exit": (LATCH, "br label %head", "latch"),
    "second latch": ("br label %latch", "br i1 %c, label %latch, label %head", "join"),
    "break": ("br label %join", "br label %exit", "exit"),
    "bypass of the inner join": ("br label %join", "br label %latch", "inner"),
    "return inside an if": ("br label %join", "ret void", "inner"),
    "unreachable inside an if": ("br label %join", "unreachable", "inner"),
    "shared join": ("label %inner, label %join", "label %inner, label %latch", "outer"),
    "duplicate edges": ("label %inner, label %join", "label %inner, label %inner", "outer"),
    "arm on the false side": ("label %inner, label %join", "label %join, label %inner", "join"),
    "switch": ("br label %join", "switch i1 %c, label %join []", "inner"),
    "dead block": ("exit:", "dead:\n  br label %exit\nexit:", "dead"),
    "token used after its loop": ("ret void", f"{USE}\n  ret void", "exit"),
}


def test_valid_function_is_accepted():
    assert structurize(VALID, "verify<flow>") == VALID


@pytest.mark.parametrize(("old", "new", "block"), MUTATIONS.values(), ids=MUTATIONS)
def test_mutated_function_is_rejected_and_can_be_structurized(old, new, block):
    assert VALID.count(old) == 1
    mutated = VALID.replace(old, new)
    with pytest.raises(StructurizeError, match=f"not in Flow form: block %{block} "):
        structurize(mutated, "verify<flow>")
    assert structurize(mutated, "structurizecfg,verify<flow>") != mutated
