"""Code generators in LLVM workers: isolation between requests, crashes and resource limits."""

import os

import pytest

from harness.drivers.tools import ROOT
from llvm_structurize import StructurizeError
from llvm_structurize.binding import codegen, worker
from llvm_structurize.binding.codegen import Limits, Machine

GFX90A = Machine("amdgcn-amd-amdhsa", "gfx90a")
KERNEL = (ROOT / "examples" / "kernel.ll").read_text().replace("target triple", ";")


def generate_assembly(text=KERNEL, machine=GFX90A, timeout=None, memory_limit=None):
    return codegen.generate_code(text, machine, "assembly", Limits(timeout, memory_limit)).data


def build_division_chain(length):
    instructions = "".join(f"%v{n + 1} = udiv i64 %v{n}, %d\n" for n in range(length))
    return f"define i64 @f(i64 %v0, i64 %d) {{\n{instructions}ret i64 %v{length}\n}}"


def test_option_does_not_affect_later_call():
    default_output = generate_assembly()
    assert generate_assembly(machine=GFX90A._replace(options=("-global-isel",))) != default_output
    assert generate_assembly() == default_output


def test_abort_error_includes_llvm_diagnostic():
    call = "call i64 @llvm.amdgcn.icmp.i64.i1(i1 %x, i1 false, i32 32)"
    text = f"define i64 @f(i1 %x) {{ %m = {call} ret i64 %m }}"
    with pytest.raises(StructurizeError, match=r"(?s)Cannot select.*In function: f"):
        generate_assembly(text)
    assert b"collatz" in generate_assembly()


def test_timeout_is_enforced():
    with pytest.raises(StructurizeError, match=r"did not finish within 0\.2 s"):
        generate_assembly(build_division_chain(5000), timeout=0.2)


def test_memory_limit_is_enforced_and_then_reset():
    with pytest.raises(StructurizeError, match=r"out of memory .*32 MiB"):
        generate_assembly(
            "@g = addrspace(1) global <9000000 x i64> splat (i64 1)", memory_limit=32 << 20
        )
    generate_assembly("", memory_limit=48 << 20)
    assert b"collatz" in generate_assembly(KERNEL + ";" * (50 << 20), memory_limit=0)


def test_output_larger_than_pipe_buffer_is_captured():
    machine = GFX90A._replace(options=("-print-after-all",))
    output = codegen.generate_code(KERNEL, machine, "assembly", Limits())
    assert len(output.captured_output) > 200_000
    assert output.data == generate_assembly()


def build_shader(block_count):
    body = "".join(f"b{n}:\n  br label %b{n + 1}\n" for n in range(block_count))
    attributes = '"hlsl.numthreads"="1,1,1" "hlsl.shader"="compute"'
    return f"define void @main() {attributes} {{\n{body}b{block_count}:\n  ret void\n}}"


VULKAN = Machine(
    "spirv-unknown-vulkan1.3-compute", level=0, options=("-start-after=spirv-structurizer",)
)


def test_spirv_output_is_independent_of_earlier_requests():
    texts = [build_shader(1 + n % 5) for n in range(60)]
    outputs = [generate_assembly(text, VULKAN) for text in texts]
    assert outputs == outputs[:5] * 12


def test_timeout_in_forked_worker_is_reported():
    with pytest.raises(StructurizeError, match="did not finish"):
        generate_assembly(build_shader(20_000), VULKAN, timeout=0.01)
    assert b"OpEntryPoint" in generate_assembly(build_shader(1), VULKAN)


def test_spirv_worker_is_not_reused_without_fork(monkeypatch):
    monkeypatch.delattr(os, "fork")
    monkeypatch.setattr(worker, "_idle_workers", {})
    generate_assembly(build_shader(1), VULKAN)
    assert worker._get_idle_workers() == []


@pytest.mark.parametrize("option", ["-no-such-option", "verify-machineinstrs", "-stop-after=sink"])
def test_unknown_and_reserved_options_are_rejected(option):
    codegen.check_options(("-verify-machineinstrs", "--amdgpu-use-divergent-register-indexing=1"))
    with pytest.raises(StructurizeError, match=option.partition("=")[0]):
        codegen.check_options((option,))


def test_stage_option_does_not_affect_later_call():
    expected = generate_assembly()
    stopped = GFX90A._replace(options=("-stop-before=fix-irreducible",))
    assert codegen.generate_code(KERNEL, stopped, "text", Limits()).data.startswith(b"; ModuleID")
    assert generate_assembly() == expected


def test_spirv_extension_does_not_affect_later_call():
    shader = build_shader(1).replace("{", '"enable-maximal-reconvergence"="true" {')
    option = "-spirv-ext=+SPV_KHR_maximal_reconvergence"
    extended = VULKAN._replace(options=(*VULKAN.options, option))
    codegen.generate_code(shader, extended, "optimized", Limits())  # This one runs in no fork.
    with pytest.raises(StructurizeError, match="Unable to meet SPIR-V requirements"):
        generate_assembly(shader, VULKAN)
    assert b"MaximallyReconverges" in generate_assembly(shader, extended)
