"""The validator proves no output that execution can tell from its input."""

from collections import Counter
from pathlib import Path

import pytest

from harness.drivers import validation
from harness.drivers.host import run_opt
from harness.drivers.tools import scaled
from llvm_structurize import structurize, validate_translation


@pytest.mark.parametrize("first_seed", range(0, scaled(16, 512), 8))
def test_mutants(first_seed):
    counts = sum(map(validation.check_mutants, range(first_seed, first_seed + 8)), Counter())
    assert counts[False, True] > counts.total() // 5
    assert counts[True, False] > 0


def test_the_check_fails_if_a_wrong_output_is_proved():
    before = "define i32 @f(i32 %a, i32 %b) {\n  ret i32 %a\n}\n"
    reference = validation.Reference(before, [(1, 2)])
    with pytest.raises(AssertionError, match="a wrong output is proved"):
        validation.classify_output(reference, before.replace("ret i32 %a", "ret i32 %b"), True)


def test_llvm_outputs_that_execute_wrongly_are_rejected():
    counts = validation.check_opt_outputs(range(scaled(12, 600)))
    assert counts[False, True] > 0
    assert counts[True, False] > counts.total() // 3


def test_a_known_miscompile_of_llvm_is_rejected():
    before = (Path(__file__).parent / "inputs" / "llvm-hoists-into-poison.ll").read_text()
    flags = "-mtriple=amdgcn-amd-amdhsa", "-passes=lower-switch,structurizecfg"
    (result,) = validate_translation(before, run_opt(before, *flags))
    assert result.reason == "the result may differ"
    assert validate_translation(before, structurize(before))[0].is_proved
