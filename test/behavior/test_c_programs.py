"""Test that every form preserves the checksum and debug information of csmith programs."""

import re
from collections import Counter

import pytest

from harness.drivers import csmith
from harness.drivers.host import run_opt, strip_merge_calls
from harness.drivers.tools import scaled
from harness.oracles.invariants import FORMS, structurize_and_verify
from llvm_structurize import parse_module, structurize


def count_debug_records(ir):
    """Count the debug records in `ir`, ignoring their value operands, which SSA repair may
    rename."""
    return Counter(re.findall(r"(?m)^ *(#dbg_\w+)\(.*?(!\d+)(?:, .*)?, (!\d+)\)$", ir))


def summarize_cfg(ir):
    return [
        [(b.name, len(b.params), [target.name for target in b.successors]) for b in function.blocks]
        for function in parse_module(ir).functions
    ]


def assert_debug_info_is_preserved_and_ignored(before, outputs):
    # clang's code may differ with -g, so compare with the same IR after stripping it.
    stripped = run_opt(before, "-strip-debug")
    assert count_debug_records(before) and not count_debug_records(stripped)
    for form, after in outputs.items():
        assert not count_debug_records(before) - count_debug_records(after), form
        assert summarize_cfg(after) == summarize_cfg(structurize(stripped, FORMS[form])), form


@pytest.mark.parametrize("program_index", range(scaled(2, 300)))
def test_program_preserves_its_checksum(program_index):
    # Most seeds are rejected, so each test searches a disjoint seed range.
    program = next(csmith.generate_programs(1000 * program_index))
    for level in csmith.LEVELS:
        before = program.compile_to_ir(level)
        outputs = {form: structurize_and_verify(before, form) for form in FORMS}
        for form, after in outputs.items():
            assert csmith.compute_checksum(strip_merge_calls(after)) == program.checksum, (
                level,
                form,
            )
        if "-g" in level:
            assert_debug_info_is_preserved_and_ignored(before, outputs)
