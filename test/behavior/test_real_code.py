"""Test that GPU libraries and LLVM's tests convert to every form, or are rejected with a
diagnostic."""

import pytest

from harness.drivers import libraries
from harness.drivers.tools import PUBLIC, needs_public, scaled
from harness.oracles import llvm_cfg
from harness.oracles.invariants import FORMS, structurize_and_verify
from llvm_structurize import StructurizeError, StructurizeWarning, parse_module, structurize

LLVM = PUBLIC / "llvm"
FILES = sorted(path.relative_to(LLVM).as_posix() for path in LLVM.rglob("*.ll"))
LIBRARIES = [name for name in libraries.NAMES if scaled(name != "libclc", True)]
UNSUPPORTED = {
    "syntax/Assembler/call-arg-is-callee.ll": "invoke",
    "syntax/Bitcode/callbr.ll": "callbr",
    "syntax/Bitcode/compatibility.ll": "invoke",
    "syntax/Bitcode/operand-bundles.ll": "invoke",
    "syntax/Feature/exception.ll": "invoke",
    "syntax/Feature/terminators.ll": "indirectbr",
}
NOT_PROVED = {"structurizecfg/invert-constantexpr.ll"}
"""The validator cannot follow a branch on a constant expression."""


@pytest.fixture(scope="module", params=LIBRARIES)
def library(request):
    return parse_module(libraries.require_library(request.param).read_bytes()).text


@pytest.mark.parametrize("form", FORMS)
def test_library_is_structurized(library, form):
    assert structurize_and_verify(library, form) != library


def test_library_cfg_matches_llvm(library):
    llvm_cfg.assert_same_cfg(library)


@needs_public
@pytest.mark.parametrize("name", [name for name in FILES if name not in UNSUPPORTED])
def test_llvm_file(name):
    before = (LLVM / name).read_bytes()
    llvm_cfg.assert_same_cfg(before)
    for passes in FORMS.values():
        after = structurize(before, passes, verify_each=True, validate=name not in NOT_PROVED)
        assert structurize(after, passes) == after, passes


@needs_public
@pytest.mark.parametrize("passes", FORMS.values())
@pytest.mark.parametrize(("name", "opcode"), UNSUPPORTED.items())
def test_llvm_file_with_an_unsupported_terminator(name, opcode, passes):
    before = (LLVM / name).read_bytes()
    reason = rf"in function @\S+: '{opcode}' is not supported"
    with pytest.raises(StructurizeError, match=reason) as error:
        structurize(before, passes)
    assert opcode.encode() in before.splitlines()[error.value.line - 1]
    with pytest.warns(StructurizeWarning) as skipped:
        structurize(before, f"{passes}<skip-unsupported>", verify_each=True)
    assert error.value.message in str(skipped[0].message)


@needs_public
def test_the_shader_and_token_files_are_all_among_those_accepted():
    directories = [name.partition("/")[0] for name in FILES if name not in UNSUPPORTED]
    assert directories.count("spirv-structurizer") == 49
    assert directories.count("convergence") == len(list((LLVM / "convergence").rglob("*.ll"))) > 0
