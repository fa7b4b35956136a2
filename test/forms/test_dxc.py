"""Run DXC's scope-nest tests from the directory of public test files."""

import re

import pytest

from harness.drivers.tools import PUBLIC, needs_public
from llvm_structurize import structurize

pytestmark = needs_public

FILES = sorted((PUBLIC / "dxc" / "scope_nest_iterator").glob("*.ll"))
DEFAULT_RUN_LINE = "%s -scopenested -scopenestinfo"


def parse_expected_nest(text):
    return [line.strip() for line in re.findall(r"; *CHECK:(.*)", text) if line.strip()]


def is_comparable(path):
    """Return whether DXC's expected output in `path` involves no other pass, no cloned block and no
    loop exit helper."""
    text = path.read_text()
    labels = set(re.findall(r"^([\w.]+):", text, re.MULTILINE))
    blocks = [line for line in parse_expected_nest(text)[1:] if not line.startswith(("@", "dx."))]
    return (
        DEFAULT_RUN_LINE in text and "dx.LoopExitHelper" not in text and labels.issuperset(blocks)
    )


def strip_suffixes(lines):
    return [re.sub(r"^(dx\.[A-Za-z]+)[.\d]*$", r"\1", line.strip()) for line in lines]


COMPARABLE = [path for path in FILES if is_comparable(path)]


def test_all_files_are_collected():
    assert (len(FILES), len(COMPARABLE)) == (83, 48)


@pytest.mark.parametrize("options", ["", "<no-terminal-exits>", "<clone-budget=0>"])
@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_output_is_a_valid_nest(path, options):
    nested = structurize(path.read_text(), f"scopenested{options}")
    assert structurize(nested, "verify<scopenest>") == nested


@pytest.mark.parametrize("path", COMPARABLE, ids=lambda path: path.stem)
def test_prints_the_expected_nest(path, capsys):
    text = path.read_text()
    structurize(text, "scopenested<no-terminal-exits>,print<scopenest>")
    printed = capsys.readouterr().err.splitlines()
    assert strip_suffixes(printed) == strip_suffixes(parse_expected_nest(text))
