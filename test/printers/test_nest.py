"""Test the outline of a function in each form."""

from collections import Counter

import pytest

from harness.drivers.tools import CASES
from harness.generators.shapes import generate_sample
from llvm_structurize import parse_module, structurize
from llvm_structurize.printers.nest import find_nest

FLOW = """define void @f(i1 %c, i1 %done) {
entry: br label %head
head: br i1 %c, label %then, label %latch
then: br label %latch
latch: br i1 %done, label %exit, label %head
exit: ret void
}"""
REGIONS = """define void @f(i1 %c, i8 %n) {
entry: br i1 %c, label %then, label %other
then: switch i8 %n, label %rest [ i8 1, label %one i8 2, label %one ]
one: br label %end
rest: br label %end
end: br label %join
other: br label %join
join: ret void
}"""
SPIRV = """declare void @llvm.spv.loop.merge(...)
define void @f(i1 %c, i1 %d) {
entry: br label %head
head: call void (...) @llvm.spv.loop.merge(ptr blockaddress(@f, %exit), ptr blockaddress(@f, %step))
  br i1 %c, label %test, label %exit
test: br i1 %d, label %step, label %work
work: br label %step
step: br label %head
exit: ret void
}"""


def find_nest_in_text(text):
    return find_nest(parse_module(text).function("f"))


@pytest.mark.parametrize(
    ("text", "form", "outline"),
    [
        (
            FLOW,
            "Flow",
            "entry:|loop|  head:|  if %c|    then:|  latch:|  break if %done|exit:|return|",
        ),
        (
            REGIONS,
            "regions",
            "entry:|if %c|  then:|  switch %n|  case default|    rest:|    break switch|"
            "  case 1, 2|    one:|    break switch|  end:|else|  other:|join:|return|",
        ),
        (
            SPIRV,
            "SPIR-V",
            "entry:|loop|  head:|  break unless %c|  test:|  continue if %d|"
            "  work:|  step:|exit:|return|",
        ),
    ],
)
def test_outline(text, form, outline):
    assert find_nest_in_text(text) == (form, outline.replace("|", "\n"))


def test_unstructured_function_has_no_outline():
    assert find_nest_in_text((CASES / "self-loop-in-irreducible-cycle.ll").read_text()) is None


@pytest.mark.parametrize(
    "passes", ["structurizecfg", "scopenested", "spirv-structurizer", "structurize-regions"]
)
def test_every_block_is_listed_once(passes):
    for seed in range(40):
        function = parse_module(structurize(generate_sample(seed), passes)).function("f")
        line_counts = Counter(line.strip() for line in find_nest(function).text.splitlines())
        assert "" not in line_counts, seed
        # DXC's format has no colon after a name.
        colon = "" if "@TopLevel_Begin" in line_counts else ":"
        assert {block.name: line_counts[block.name + colon] for block in function.blocks} == {
            block.name: 1 for block in function.blocks
        }, seed
