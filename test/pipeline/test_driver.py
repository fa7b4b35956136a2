"""The driver rejects invalid results, and names the pass that produced them."""

import pytest

from llvm_structurize import StructurizeError
from llvm_structurize.pipeline.driver import Driver
from llvm_structurize.pipeline.parser import Step
from llvm_structurize.pipeline.registry import Pass, PassKind
from llvm_structurize.verify.flow import verify_flow

TEXT = (
    "\ndefine i32 @f(i1 %c) {\n  br i1 %c, label %a, label %b\na:\n  ret i32 1\nb:\n  ret i32 2\n}"
)


def run_pass(function, postcondition=None, **settings):
    entry = Pass(
        "broken",
        PassKind.TRANSFORM,
        function,
        "",
        postcondition=postcondition,
        form=postcondition and "Flow",
    )
    return Driver([Step(entry, {}, False, {})], **settings).run(TEXT)


def return_undefined_name(function):
    function.blocks[1].terminator.value = "%nowhere"


def test_invalid_result_is_an_error_unless_verification_is_disabled():
    with pytest.raises(StructurizeError, match="the pipeline produced invalid IR"):
        run_pass(return_undefined_name)
    with pytest.raises(StructurizeError, match="'broken' produced invalid IR"):
        run_pass(return_undefined_name, verify_each=True)
    assert "ret i32 %nowhere" in run_pass(return_undefined_name, verify=False)


def test_verify_each_checks_postcondition():
    assert run_pass(lambda function: None, verify_flow) == TEXT
    with pytest.raises(StructurizeError, match="not in Flow form"):
        run_pass(lambda function: None, verify_flow, verify_each=True)


def test_a_crash_names_the_pass_and_the_function():
    with pytest.raises(StructurizeError, match=r"2:1: .*@f: pass 'broken' crashed: IndexError"):
        run_pass(lambda function: function.blocks[9])


def test_an_edge_to_a_removed_block_is_an_error():
    with pytest.raises(StructurizeError, match="a removed block"):
        run_pass(lambda function: function.blocks.pop())


def test_memory_error_is_not_reported_as_crash():
    with pytest.raises(MemoryError):
        run_pass(lambda function: bytearray(1 << 60))
