"""`second_half` verifies the form of exactly the IR that has not been verified yet."""

import pytest

from harness.drivers.tools import CASES, ROOT
from harness.generators import kernels
from harness.oracles import gcn
from llvm_structurize import StructurizeError, structurize
from llvm_structurize.targets import compile_amdgpu
from llvm_structurize.targets.amdgpu import Machine, amdgpu_split
from llvm_structurize.targets.codegen import CodegenPipeline
from llvm_structurize.targets.spirv import SPIRV, create_spirv_machine

DIAMOND = """define amdgpu_kernel void @k(ptr addrspace(1) %p, i32 %n) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %c = icmp ult i32 %id, 5
  br i1 %c, label %a, label %b
a:
  store volatile i32 1, ptr addrspace(1) %p
  br label %end
b:
  store volatile i16 2, ptr addrspace(1) %p
  br label %end
end:
  ret void
}"""
CODEGEN = amdgpu_split(Machine("amdgcn-amd-amdhsa", "gfx90a"), on_message=lambda _: None)


def read_case(name):
    return (CASES / f"{name}.ll").read_text()


def test_unstructured_ir_is_an_error_with_its_line():
    with pytest.raises(StructurizeError, match="@k: not in Flow form"):
        CODEGEN.second_half(CODEGEN.first_half(DIAMOND), "asm")
    with pytest.raises(StructurizeError, match="@k: not in Flow form") as raised:
        CODEGEN.second_half(DIAMOND)
    assert DIAMOND.splitlines()[raised.value.line - 1] == "  br label %end"


def test_invalid_ir_is_an_error_with_its_line():
    with pytest.raises(StructurizeError, match="undefined value") as raised:
        CODEGEN.second_half(DIAMOND.replace("%id, 5", "%missing, 5"))
    assert raised.value.line == 4


def test_structurize_rejects_invalid_ir_too():
    with pytest.raises(StructurizeError, match="undefined value '%nowhere'"):
        CODEGEN.structurize(DIAMOND.replace("label %b", "label %nowhere"))


def test_required_passes_run_on_externally_structurized_ir():
    """Without `fold-constant-phis`, LLVM computes an incorrect lane mask for this kernel."""
    functions, arguments = [kernels.generate_sample(322)], (3000, 80)
    codegen = amdgpu_split(Machine("amdgcn-amd-amdhsa", "gfx1100"))
    flow = structurize(codegen.first_half(kernels.build_module(functions)), "structurizecfg")
    kernel = gcn.load_kernels(codegen.second_half(flow, "asm").decode())["k0"]
    expected = gcn.compute_expected_stores(functions, *arguments)["k0"]
    assert not gcn.check_kernel(kernel, expected, *arguments).error


def test_edit_that_adds_a_stale_mark_is_an_error():
    flow = CODEGEN.structurize(CODEGEN.first_half(DIAMOND))
    branch = next(line for line in flow.splitlines() if "br i1" in line)
    with pytest.raises(StructurizeError, match="may be divergent"):
        CODEGEN.second_half(flow.replace(branch, branch + ", !amdgpu.uniform !{}"))


@pytest.mark.parametrize(
    ("name", "passes"),
    [
        ("uniform/diamonds-in-loop", "structurizecfg<skip-uniform-regions>"),
        ("amdgpu/asm-goto-in-loop", None),
        ("amdgpu/asm-gotos-in-a-row", None),
        ("regressions/musttail-beside-return", None),
    ],
)
def test_result_of_structurize_is_accepted_after_an_edit(name, passes):
    flow = CODEGEN.structurize(CODEGEN.first_half(read_case(name)), passes)
    assert CODEGEN.second_half(flow + "; edited\n") == CODEGEN.second_half(flow)


def test_unstructured_callbr_is_an_error():
    with pytest.raises(StructurizeError, match="ends in 'callbr'"):
        CODEGEN.second_half(CODEGEN.first_half(read_case("amdgpu/asm-goto-in-loop")))


def test_normal_path_verifies_only_in_structurize(monkeypatch):
    monkeypatch.setattr(CodegenPipeline, "_verify_form", lambda *_: pytest.fail("verified twice"))
    assert CODEGEN.compile(DIAMOND, "asm") == compile_amdgpu(DIAMOND, "gfx90a", filetype="asm")


def test_spirv_form_is_verified_too():
    codegen = CodegenPipeline(SPIRV, create_spirv_machine())
    before = codegen.first_half((ROOT / "examples" / "shader.ll").read_text())
    with pytest.raises(StructurizeError, match="not in SPIR-V form"):
        codegen.second_half(before)
    merged = codegen.structurize(before)
    assert codegen.second_half(merged + "; edited\n") == codegen.second_half(merged)
