"""Moving the metadata of a module first does not change the result of LLVM's verification."""

import random

import pytest

from llvm_structurize import Module, StructurizeError, parse_module
from llvm_structurize.binding import llvm
from llvm_structurize.ir.extract import FunctionExtractor, move_metadata_first

HEAD = 'target triple = "amdgcn-amd-amdhsa"\n@g = global i8 0\n'
FUNCTIONS = """\
define void @f() {
  %x = load i8, ptr @g, !note !1
  ret void
}
/* the second */
define void @h() { ret void, !note !2 }
"""
NODES = '!0 = !{ptr @f}\n!1 = !{!2}\n!2 = distinct !{!"text"}\n'
TEXT = HEAD + FUNCTIONS + NODES


def is_valid(text):
    try:
        llvm.verify(text)
    except llvm.InvalidIRError:
        return False
    return True


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_nodes_after_the_last_global_reference_are_moved_first(line_end):
    module = Module(TEXT.replace("\n", line_end))
    function = module.function("f")
    edits = {function.definition.start: (function.definition.end, function.source)}
    for text in (move_metadata_first(module), FunctionExtractor(module).extract_module(edits)):
        offsets = [text.index(part) for part in ("@g =", "!1 =", "!2 =", "define", "!0 =")]
        assert offsets == sorted(offsets)
        assert is_valid(text)


@pytest.mark.parametrize(
    "text",
    [
        # Each would be valid if all its text from `!1` on came before its first function.
        "define void @f() { %p = getelementptr %late, ptr null, i32 0, i32 0 ret void }\n"
        "!1 = !{}\n%late = type { i8 }\n",
        "define void @5() { ret void }\n!1 = !{}\ndeclare void @3()\n",
        "define void @f() { ret void }\n/* */\n!1 = !{}\n/* }\n",
    ],
    ids=["type", "number", "comment"],
)
def test_order_dependent_errors_are_preserved(text):
    start = text.index("!1")
    assert is_valid(text[start:] + text[:start])
    with pytest.raises(StructurizeError):
        parse_module(text)


def test_error_location_is_in_the_original_text():
    with pytest.raises(StructurizeError, match="undefined value '%y'") as raised:
        parse_module(TEXT.replace("ptr @g,", "ptr %y,"))
    assert raised.value.line == 4


def test_invalid_substitute_falls_back_to_the_original_text():
    llvm.VerificationJob(TEXT, "nonsense").wait()
    with pytest.raises(llvm.InvalidIRError, match="expected type"):
        llvm.VerificationJob("@g = global", "nonsense").wait()


def test_reordering_never_makes_a_mutated_module_valid():
    rng = random.Random(0)
    fragments = ['"', "/*", "*/", ";", "}", "{", ")", "\n", "!3 = ", "!{}", "\n!4 = !{}", "define "]
    moved_count = 0
    for _ in range(400):
        text = TEXT
        for _ in range(rng.randint(1, 2)):
            offset = rng.randrange(len(HEAD), len(text))
            text = (
                text[:offset]
                + rng.choice([*fragments, ""])
                + text[offset + rng.choice([0, 0, 1, 5]) :]
            )
        reordered = move_metadata_first(Module(text))
        if reordered != text and is_valid(reordered):
            moved_count += 1
            assert is_valid(text), text
    assert moved_count > 10
