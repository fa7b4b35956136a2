"""A debug location on each terminator does not affect the code, and stays with its block."""

import re

import pytest

from harness.generators import shapes
from harness.generators.sketch import build_sketch
from harness.oracles.invariants import FORMS
from llvm_structurize import parse_module, structurize
from llvm_structurize.transforms.debug_records import invalidate_debug_assignments

NODES = """
!llvm.dbg.cu = !{!900}
!llvm.module.flags = !{!902}
!900 = distinct !DICompileUnit(language: DW_LANG_C11, file: !901, emissionKind: FullDebug)
!901 = !DIFile(filename: "case.c", directory: "/")
!902 = !{i32 2, !"Debug Info Version", i32 3}
!903 = distinct !DISubprogram(name: "f", type: !904, spFlags: DISPFlagDefinition, unit: !900)
!904 = !DISubroutineType(types: !{})
!905 = !DILocation(line: 3, scope: !903)
"""
SWITCH = build_sketch("entry -> w x y z; w -> z; x -> y; y -> z end; z -> end; end")
TEXTS = [SWITCH, *(shapes.generate(shape, 15, 1) for shape in ("c-like", "irreducible"))]
PIPELINES = [*FORMS.values(), "lower-switch", "lower-switch,raise-switch", "unify-loop-exits"]


def add_locations(text):
    module = parse_module(text + NODES)
    function = module.function("f")
    for block in function.blocks:
        block.terminator.metadata["dbg"] = "!905"
    preamble, _, _ = text.partition("define ")
    return preamble + str(function).replace(" {\n", " !dbg !903 {\n", 1) + NODES


def strip_locations(text):
    """Return the tokens of @f in `text`, without locations and without metadata numbers."""
    return re.sub(r",? !dbg !\d+|!\d+", "", str(parse_module(text).function("f"))).split()


@pytest.mark.parametrize("passes", PIPELINES)
def test_locations_do_not_affect_the_code(passes):
    for text in TEXTS:
        assert strip_locations(structurize(add_locations(text), passes)) == strip_locations(
            structurize(text, passes)
        )


@pytest.mark.parametrize("passes", [FORMS["scopenest"], FORMS["spirv"], FORMS["regions"]])
def test_each_block_keeps_its_location(passes):
    for text in TEXTS:
        names = {block.name for block in parse_module(text).function("f").blocks}
        after = parse_module(structurize(add_locations(text), passes)).function("f")
        kept = [block for block in after.blocks if block.name in names and block.successors]
        assert kept and all(block.terminator.metadata.get("dbg") == "!905" for block in kept)


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        ("#dbg_value(i32 %a, !1, !2, !3)", "#dbg_value(i32 undef, !1, !2, !3)"),
        ("#dbg_assign(i32 %a, !1, !2, !3, ptr %p)", "#dbg_assign(i32 undef, !1, !2, !3, ptr %p)"),
        ("#dbg_declare(ptr %p, !1, !2, !3)", "#dbg_declare(ptr %p, !1, !2, !3)"),
        ("#dbg_label(!1, !3)", ""),
    ],
    ids=["value", "assign", "declare", "label"],
)
def test_records_of_a_speculated_block_are_invalidated(record, expected):
    function = parse_module(SWITCH).function("f")
    block = function.blocks[1]
    block.append(record)
    invalidate_debug_assignments(function, block)
    assert block.body.strip() == expected
