"""Test that Lua runs correctly in every form, and that debug information does not affect its
code."""

import re

import pytest

from harness.drivers import lua
from harness.drivers.host import run_opt, strip_merge_calls
from harness.drivers.tools import scaled
from harness.oracles.invariants import FORMS, annotate_failures, structurize_and_verify
from llvm_structurize import structurize


def get_code_lines(text):
    """Return the functions of `text` as LLVM prints them, without debug information or metadata
    numbers."""
    lines = re.findall(r"(?m)^(?:define [^(]*|  .*|[\w.]+:)", run_opt(text, "-strip-debug"))
    return [re.sub(r"!\d+", "!", line) for line in lines]


@pytest.mark.parametrize("flags", [[], ["-g"]], ids=["no-debug-info", "-g"])
def test_every_form(flags, tmp_path):
    before = lua.compile_interpreter(*flags)
    assert ("#dbg_value" in before) == bool(flags)
    stripped = flags and run_opt(before, "-strip-debug")
    # With debug info a form takes twice as long, so only FULL=1 has all of them.
    forms = scaled(["flow", "spirv"], FORMS) if flags else FORMS
    for form in forms:
        passes = FORMS[form]
        with annotate_failures(form):
            after = structurize_and_verify(before, form, verify=False)
            assert lua.run_script(strip_merge_calls(after), tmp_path) == lua.EXPECTED_OUTPUT
            if flags:
                assert get_code_lines(after) == get_code_lines(
                    structurize(stripped, passes, verify=False)
                )
