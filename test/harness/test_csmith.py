"""A csmith program has the same checksum at every level, and a miscompilation changes it."""

import pytest

from harness.drivers import csmith


@pytest.fixture(scope="module")
def program():
    return next(csmith.generate_programs())


@pytest.mark.parametrize("level", csmith.LEVELS)
def test_checksum_is_the_same_at_every_level(program, level):
    ir = program.compile_to_ir(level)
    assert ("DICompileUnit" in ir) == ("-g" in level)
    assert csmith.compute_checksum(ir) == program.checksum


def test_source_is_deterministic(program):
    assert "goto " in program.source
    assert (
        csmith.generate_source(program.seed)
        == program.source
        != csmith.generate_source(program.seed + 1)
    )


def test_changed_instruction_changes_the_checksum(program):
    assert (
        csmith.compute_checksum(program.compile_to_ir("-O0").replace("= xor ", "= or "))
        != program.checksum
    )


def test_timeout_gives_no_checksum():
    assert csmith.compute_checksum(csmith.compile_c("int main() { for (;;); }", "-O0"), 0.1) is None


def test_nonzero_exit_status_raises():
    with pytest.raises(AssertionError, match="status 3"):
        csmith.compute_checksum(csmith.compile_c("int main() { return 3; }", "-O0"))
