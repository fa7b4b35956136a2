"""`Backup` restores a function to its state after the previous pass."""

import pytest

from harness.generators import shapes
from llvm_structurize import StructurizeWarning, parse_module, structurize
from llvm_structurize.forms import spirv
from llvm_structurize.forms.flow import lower_to_flow
from llvm_structurize.ir.module import Backup
from llvm_structurize.transforms.switches import lower_switch

TEXT = shapes.generate("c-like", 120, 3, numbered=True, hints=True)


@pytest.mark.parametrize("is_as_read", [False, True])
def test_restore_undoes_a_pass(is_as_read):
    function = parse_module(TEXT).function("f")
    function.is_unmodified = is_as_read
    before, backup = str(function), Backup(function)
    lower_to_flow(function)
    assert str(function) != before
    backup.restore()
    assert str(function) == before


def test_restore_keeps_earlier_edits():
    function = parse_module(TEXT).function("f")
    assert lower_switch(function)
    before, backup = str(function), Backup(function)
    lower_to_flow(function)
    backup.restore()
    assert str(function) == before


def test_skipped_pass_keeps_the_edits_of_earlier_passes():
    with pytest.warns(StructurizeWarning, match="past the limit"):
        skipped = structurize(TEXT, "lower-switch,spirv-structurizer<max-depth=1;skip-unsupported>")
    assert skipped == structurize(TEXT, "lower-switch") != TEXT


@pytest.mark.parametrize("earlier_passes", ["", "lower-switch,"])
def test_spirv_retry_matches_a_first_attempt_in_size(monkeypatch, earlier_passes):
    expected = structurize(TEXT, f"{earlier_passes}spirv-structurizer<max-depth=32>")
    depths = [1000, 0]
    monkeypatch.setattr(spirv, "estimate_nesting_depth", lambda root: depths.pop(0))
    result = structurize(TEXT, f"{earlier_passes}spirv-structurizer", verify_each=True)
    assert not depths
    assert (
        parse_module(result).function("f").compute_sizes()
        == parse_module(expected).function("f").compute_sizes()
    )
