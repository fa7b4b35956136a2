"""Each value's defining instruction is found, for any formatting around its `=`."""

import pytest

from harness.generators import shapes
from llvm_structurize import parse_module
from llvm_structurize.analysis.def_use import DefinitionIndex, UseIndex
from llvm_structurize.ir import Branch

MODULE = """\
declare void @g(i32)
define i32 @f(i32 %x) {{
entry:
  call void @g(i32 %x) "key"="%no = value"
  {name}{equals}add i32 %x, 1 ; %neither = this
  call void @g(i32 %sum) "key"="value"
  %product{equals}mul i32 %sum, %x
  ret i32 %product
}}
"""


@pytest.mark.parametrize("name", ["%sum", '%"sum"'])
@pytest.mark.parametrize("equals", [" = ", "=", "\t=\r\n", " ; a = b\n = ; %c = d\n  "])
def test_results_are_distinguished_from_attributes_and_comments(name, equals):
    (function,) = parse_module(MODULE.format(name=name, equals=equals)).functions
    definitions = DefinitionIndex(function)
    assert function.blocks[0].definitions == ["%sum", "%product"]
    assert definitions.get_instruction("%sum").text == f"{name}{equals}add i32 %x, 1"
    assert definitions.get_instruction("%product").text == f"%product{equals}mul i32 %sum, %x"


@pytest.mark.parametrize("seed", range(10))
def test_condition_use_count_equals_the_general_count(seed):
    (function,) = parse_module(shapes.generate_sample(seed, blocks=40, corner_cases=True)).functions
    results = {name for block in function.blocks for name in block.definitions}
    branches = [block.terminator for block in function.blocks if type(block.terminator) is Branch]
    conditions = sorted(results.intersection(branch.value for branch in branches))
    uses = UseIndex(function)
    for condition in conditions:
        assert uses.count_condition_uses(condition) == uses.count_uses(condition), condition
