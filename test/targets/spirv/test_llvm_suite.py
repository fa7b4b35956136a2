"""We compile nearly all of LLVM's own Vulkan tests that `llc-22` does, and no module is invalid.

`python -m harness.drivers.llvm_suite` lists the failures among all of them.
"""

from harness.drivers import llvm_suite
from harness.drivers.tools import scaled


def test_vulkan_tests_compile_to_valid_modules():
    invocations = llvm_suite.find_invocations()
    assert len(invocations) > 200
    outcomes = [llvm_suite.check_invocation(each) for each in invocations[:: scaled(3, 1)]]
    assert sum(outcome.is_valid_with_llc for outcome in outcomes) > len(outcomes) // 2
    invalid = [str(outcome) for outcome in outcomes if outcome.validation_error]
    assert not invalid, "\n".join(invalid)
    regressions = "\n".join(str(outcome) for outcome in outcomes if outcome.is_regression)
    fraction = llvm_suite.get_compiled_fraction(outcomes)
    assert fraction >= llvm_suite.MIN_COMPILED_FRACTION, regressions
