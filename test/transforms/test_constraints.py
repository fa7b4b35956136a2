"""Every pass either satisfies LLVM's placement constraints, or reports an error at the
violation."""

import re
import subprocess

import pytest

from harness.drivers import spirv
from harness.drivers.host import run_main, run_opt
from harness.drivers.tools import CASES, require_tool
from harness.oracles.invariants import FORMS, structurize_and_verify
from llvm_structurize import StructurizeError, StructurizeWarning, parse_module, structurize

PASSES = [*FORMS.values(), "terminal-exits", "fix-irreducible", "unify-loop-exits", "mergereturn"]
DX_HANDLE = "dx-handle-used-after-loop.ll"
ONE_RETURN = ("structurizecfg", "structurize-regions", "mergereturn")


def read_case(name):
    return (CASES / "regressions" / name).read_text()


def assert_rejected(text, passes, expected_line, reason):
    with pytest.raises(StructurizeError, match=reason) as error:
        structurize(text, passes)
    assert expected_line in text.splitlines()[error.value.line - 1]
    with pytest.warns(StructurizeWarning, match=reason):
        return structurize(text, f"{passes}<skip-unsupported>")


@pytest.mark.parametrize("passes", PASSES)
@pytest.mark.parametrize("path", sorted((CASES / "regressions").glob("*.ll")), ids=lambda p: p.stem)
@pytest.mark.filterwarnings("ignore::llvm_structurize.StructurizeWarning")
def test_output_is_valid_or_the_function_is_skipped(path, passes):
    structurize(path.read_text(), f"{passes}<skip-unsupported>", verify_each=True)


@pytest.mark.parametrize("passes", PASSES)
def test_guaranteed_tail_calls_do_not_grow_the_stack(passes, tmp_path):
    text = read_case("guaranteed-tail-calls.ll")
    if passes in ONE_RETURN:
        after = assert_rejected(text, passes, "tail call tailcc", "tail call must directly precede")
    else:
        after = structurize(text, passes)
    assert run_main(after, tmp_path).returncode == 0


@pytest.mark.parametrize(
    ("convention", "is_guaranteed"),
    [("swifttailcc", True), ("ghccc", True), ("cc 11", True), ("fastcc", False), ("cc 9", False)],
)
def test_only_some_conventions_guarantee_a_tail_call(convention, is_guaranteed):
    text = read_case("guaranteed-tail-calls.ll").replace("tailcc", convention)
    if is_guaranteed:
        assert_rejected(text, "structurizecfg", "tail call", "guaranteed tail call")
    else:
        structurize_and_verify(text, "flow")


@pytest.fixture(scope="module")
def coroutine():
    flags = "-std=c++20 -fno-exceptions -O1 -Xclang -disable-llvm-passes -S -emit-llvm -o -"
    source = CASES / "regressions" / "coroutine-before-split.cpp"
    text = subprocess.check_output([require_tool("clang++-22"), *flags.split(), source], text=True)
    return run_opt(text, "-passes=sroa,simplifycfg")


@pytest.mark.parametrize("form", FORMS)
def test_coroutine_is_rejected_until_it_is_split(coroutine, form):
    skipped = assert_rejected(coroutine, FORMS[form], "@llvm.coro.suspend", "must be split first")
    (function,) = (f for f in parse_module(coroutine).functions if "coro.suspend" in f.source)
    assert function.source in skipped
    structurize_and_verify(run_opt(coroutine, "-passes=default<O0>"), form)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", ["lifetime", "swifterror"])
def test_alloca_that_requires_a_direct_use_is_rejected(form, kind):
    text = read_case("alloca-with-lifetime-after-loop.ll")
    if kind == "swifterror":
        text = re.sub(r".*lifetime\.\w+\.p0.*\n", "", text).replace("ptr %p", "ptr swifterror %p")
        text = text.replace("alloca i32", "alloca swifterror ptr")
    assert_rejected(text, FORMS[form], "%p = alloca", "takes only the alloca itself")


@pytest.mark.parametrize("form", FORMS)
def test_any_other_alloca_passes_through_a_phi(form):
    text = re.sub(r".*lifetime\.\w+\.p0.*\n", "", read_case("alloca-with-lifetime-after-loop.ll"))
    assert "phi ptr" in structurize_and_verify(text, form)


@pytest.mark.parametrize("passes", [*FORMS.values(), "unify-loop-exits"])
def test_dxil_handle_is_rematerialized_at_its_use(passes):
    text = read_case(DX_HANDLE).replace("i32 0, ptr null", "i32 %n, ptr null")
    text = text.replace("body:\n", "body:\n  %n = call i32 @index()\n") + "declare i32 @index()\n"
    after = parse_module(structurize(text, passes, verify_each=True)).function("f")
    handle, pointer, _ = next(b for b in after.blocks if b.name == "use").instructions
    assert "handlefrombinding" in handle.callee
    assert pointer.operands[1].value == handle.result


def test_dxil_handle_that_cannot_be_rematerialized_is_rejected():
    text = re.sub(r"@llvm.dx.resource.handlefrombinding.*", "@llvm.dx.make()", read_case(DX_HANDLE))
    text += 'declare target("dx.RawBuffer", i32, 1, 0) @llvm.dx.make()\n'
    assert_rejected(text, "structurizecfg", "%h = call", "which LLVM forbids")


ENDPGM = """target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @f(ptr addrspace(1) %p, i1 %stop) {
entry:
  br i1 %stop, label %end, label %work
end:
  call void @llvm.amdgcn.endpgm()
  EXIT
work:
  store i32 1, ptr addrspace(1) %p
  br label %done
done:
  ret void
}
"""


@pytest.mark.parametrize(
    ("text", "instruction"),
    [
        (ENDPGM.replace("EXIT", "unreachable"), "s_endpgm"),
        (ENDPGM.replace("EXIT", "br label %done"), "s_endpgm"),
        (read_case("chain-call-in-two-arms.ll"), "s_setpc_b64"),
    ],
    ids=["endpgm-unreachable", "endpgm-branch", "chain"],
)
def test_wave_terminating_call_gives_valid_machine_code(text, instruction):
    flags = ["-mcpu=gfx1100", "-start-after=structurizecfg", "-verify-machineinstrs"]
    flow = structurize_and_verify(text, "flow")
    assembly = subprocess.check_output([require_tool("llc-22"), *flags], input=flow, text=True)
    assert assembly.count(instruction) >= 2


@pytest.mark.parametrize("passes", PASSES)
def test_only_a_jump_follows_a_discard(passes):
    (main,) = parse_module(
        structurize(read_case("discard-then-shared-return.ll"), passes)
    ).functions
    kill = next(block for block in main.blocks if block.name == "kill")
    assert [call.callee for call in kill.instructions] == ["@llvm.spv.discard"]
    assert not kill.successors[0].params


@pytest.mark.parametrize(
    ("old", "new", "operand"),
    [
        ("", "", "ptr addrspace(4) blockaddress(@f,"),
        ("@f(i1 %c) addrspace(4)", '@""(i1 %c)', "ptr blockaddress(@0,"),
    ],
    ids=["address-space", "unnamed"],
)
def test_merge_call_supports_address_spaces_and_unnamed_functions(old, new, operand):
    assert operand in structurize_and_verify(
        read_case("function-in-address-space.ll").replace(old, new), "spirv"
    )


def test_a_shader_that_discards_is_valid():
    spirv.validate(spirv.PIPELINE.compile(read_case("discard-then-shared-return.ll")))
