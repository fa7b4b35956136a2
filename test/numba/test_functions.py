"""Twenty varied functions give Python's results, from IR in Flow form."""

import pytest

from harness.generators.numba_functions import SAMPLES
from llvm_structurize import structurize
from llvm_structurize.numba import njit

SAMPLES_BY_NAME = {sample.name: sample for sample in SAMPLES}


def check_sample(sample, passes, form):
    dispatcher = sample.compile(njit, passes=passes)
    assert sample.collect_outcomes(dispatcher) == sample.collect_outcomes(sample.function)
    (text,) = dispatcher.inspect_llvm().values()
    structurize(text, f"verify<{form}>")
    return text


def test_sample_count():
    assert len(SAMPLES_BY_NAME) == 20


@pytest.mark.parametrize("name", SAMPLES_BY_NAME)
def test_flow_form_preserves_results(name):
    assert "\nFlow" in check_sample(SAMPLES_BY_NAME[name], "structurizecfg", "flow")


@pytest.mark.parametrize("name", ["interpreter", "catch_exceptions", "debug_gcd"])
@pytest.mark.parametrize(
    ("passes", "form"), [("scopenested", "scopenest"), ("structurize-regions", "regions")]
)
def test_other_forms_preserve_results(name, passes, form):
    check_sample(SAMPLES_BY_NAME[name], passes, form)


def test_debug_info_is_preserved():
    text = check_sample(SAMPLES_BY_NAME["debug_gcd"], "structurizecfg", "flow")
    assert 'DISubprogram(name: "debug_gcd"' in text
    assert 'DILocalVariable(name: "b"' in text
