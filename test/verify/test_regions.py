"""`verify<regions>` accepts the form, and names the offending block of any other input."""

import pytest

from harness.generators.sketch import build_outline
from llvm_structurize import StructurizeError, structurize

LOOP = """
define i32 @f(i32 %a, i1 %c) {
entry:
  br label %loop
loop:
  %i = phi i32 [ %a, %entry ], [ %next, %loop ]
  %next = add i32 %i, 1
  br i1 %c, label %loop, label %done
done:
  %out = phi i32 [ %next, %loop ]
  ret i32 %out
}
"""
INVALID = {
    "%done uses %next from inside": LOOP.replace("ret i32 %out", "ret i32 %next"),
    "%loop has the loop-invariant phi %i": LOOP.replace("%entry ], [ %next", "%entry ], [ %i"),
    "%yes exits the function inside %entry": build_outline("entry -> yes no; yes; no"),
    "%body has a back edge, but is not the tail test": build_outline(
        "entry -> head; head -> body end; body -> head; end"
    ),
    "%spin has a back edge": build_outline("entry -> spin; spin -> spin"),
    "%inner shares its merge %end": build_outline(
        "entry -> inner end; inner -> a b; a -> end; b -> end; end"
    ),
    "%one branches to %two, not": build_outline(
        "entry -> end one two; one -> two; two -> end; end"
    ),
    "%loop exits its loop to %end": build_outline("entry -> loop end; loop -> loop end; end"),
    "%entry is a selection header with only one distinct successor": build_outline(
        "entry -> end end; end"
    ),
    "%dead ": build_outline("entry -> end; dead -> gone; gone; end"),
}


@pytest.mark.parametrize("text", [LOOP, build_outline("entry -> end a b; a -> end; b -> end; end")])
def test_accepts_the_form(text):
    assert structurize(text, "verify<regions>,structurize-regions") == text


@pytest.mark.parametrize("message", INVALID)
def test_invalid_input_is_rejected_and_then_repaired_by_the_pass(message):
    with pytest.raises(StructurizeError, match=message) as caught:
        structurize(INVALID[message], "verify<regions>")
    assert caught.value.line
    structurize(INVALID[message], "structurize-regions,verify<regions>")
