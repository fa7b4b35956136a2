"""The divergence sources of each target, and user-defined sources."""

import random

import pytest

from harness.drivers.tools import CASES
from harness.generators import kernels, layouts
from harness.oracles import llvm_uniformity
from llvm_structurize import Sources, Uniformity, parse_module, structurize
from llvm_structurize.ir import Module

AMDGPU, NVPTX = "amdgcn-amd-amdhsa", "nvptx64-nvidia-cuda"
VULKAN, DXIL = "spirv-unknown-vulkan1.3-compute", "dxil-ms-dx"
DECLARATIONS = """
%"a::S" = type { i32 }
%"b, 1)" = type { i32 }
%handle = type target("spirv.VulkanBuffer", [0 x i32], 12, 1)
%private = type ptr addrspace(5)
declare i32 @opaque(i32)
declare i32 @marked(i32) #0
attributes #0 = { nodivergencesource }
"""
BUFFER = 'call ptr addrspace(11) @llvm.spv.resource.getpointer(target("spirv.VulkanBuffer", '


def is_divergent(triple, instruction, sources=None):
    """Return whether `instruction`, which may use uniform %u and divergent %d, is divergent."""
    module = Module(
        f'target triple = "{triple}" target datalayout = "A5"\n{DECLARATIONS}'
        f"define void @f(i32 %d) {{\n %u = add i32 1, 1\n %x = {instruction}\n"
        " store i32 %d, ptr null\n ret void\n}"
    )
    module.sources = sources
    return Uniformity(module.function("f")).is_divergent("%x")


@pytest.mark.parametrize(
    ("triple", "instruction", "expected"),
    [
        (AMDGPU, "load i32, ptr addrspace(1) null", False),
        (AMDGPU, "load { i32, ptr }, ptr addrspace(4) null", False),
        (AMDGPU, "load i32, i32 addrspace(1)* null", False),
        (AMDGPU, "load i32 addrspace(1)*, i32 addrspace(1)** null", True),
        (AMDGPU, "load ptr addrspace(1), ptr addrspace(5) null", True),
        (AMDGPU, "load i32, ptr null", True),
        (AMDGPU, "atomicrmw add ptr addrspace(1) null, i32 1 monotonic", True),
        (AMDGPU, "addrspacecast ptr addrspace(5) null to ptr", True),
        (AMDGPU, "addrspacecast ptr null to ptr addrspace(1)", False),
        (AMDGPU, "tail call i32 @llvm.amdgcn.workgroup.id.x()", False),
        (AMDGPU, "call i32 @llvm.amdgcn.readfirstlane.i32(i32 %d)", False),
        (AMDGPU, 'call i32 @"llvm.amdgcn.workitem.id.y"()', True),
        (AMDGPU, 'call i32 asm "; =v", "=s,v"(i32 %d)', False),
        (AMDGPU, 'call i32 asm "", "={s[2:3]}"()', False),
        (AMDGPU, 'call { i32, i32 } asm "", "=s,=v"()', True),
        (AMDGPU, "call i32 @opaque(i32 %u)", True),
        (NVPTX, "load i32, ptr addrspace(3) null", False),
        (NVPTX, "load atomic i32, ptr addrspace(1) null monotonic, align 4", True),
        (NVPTX, "call i32 @llvm.smin.i32(i32 %u, i32 1)", True),
        (VULKAN, "call i32 @llvm.spv.group.id.i32(i32 0)", False),
        (VULKAN, "call i32 @llvm.spv.thread.id.i32(i32 0)", True),
        (VULKAN, "call i1 @llvm.spv.wave.any(i1 true)", True),
        (VULKAN, "load i32, ptr addrspace(3) null", True),
        (VULKAN, BUFFER + "[0 x i32], 12, 0) poison, i32 %u)", False),
        (VULKAN, BUFFER + "[0 x i32], 12, 1) poison, i32 %u)", True),
        (VULKAN, BUFFER + '[0 x %"a::S"], 12, 1) poison, i32 %u)', True),
        (VULKAN, BUFFER + '[0 x %"b, 1)"], 12, 0) poison, i32 %u)', False),
        (VULKAN, BUFFER + '{ target("spirv.Padding", 1) }, 12, 0) poison, i32 %u)', False),
        (VULKAN, BUFFER + '{ target("spirv.Padding", 4) }, 12, 1 /**/) poison, i32 %u)', True),
        (VULKAN, "call ptr @llvm.spv.resource.getpointer(%handle poison, i32 %u)", True),
        (VULKAN, "load i32, ptr addrspace(11) @buffer", True),
        (VULKAN, "load i32, ptr addrspace(12) @buffer", False),
        (AMDGPU, "addrspacecast <2 x ptr addrspace(5)> poison to <2 x ptr>", True),
        (AMDGPU, "addrspacecast <2 x ptr addrspace(1)> poison to <2 x ptr>", False),
        (AMDGPU, 'addrspacecast ptr addrspace("A") null to ptr', True),
        (AMDGPU, "addrspacecast %private null to ptr", True),
        (DXIL, "call i32 @dx.op.groupId.i32(i32 94, i32 0)", False),
        (DXIL, "call i32 @dx.op.threadId.i32(i32 93, i32 0)", True),
        (DXIL, "call i32 @dx.op.waveReadLaneFirst.i32(i32 118, i32 %d)", False),
        ("", "call i32 @llvm.smin.i32(i32 %u, i32 1)", False),
        ("", "call i32 @marked(i32 %u)", False),
        ("", "call i32 @marked(i32 %d)", True),
        ("", "call i32 @opaque(i32 %u) nodivergencesource", False),
        ("", "load i32, ptr addrspace(1) null", True),
    ],
)
def test_instruction_divergence_by_target(triple, instruction, expected):
    assert is_divergent(triple, instruction) == expected


def test_custom_sources_replace_the_target_sources():
    sources = Sources(uniform_calls=("all",), pure_calls=("op*",), divergent_calls=("op.lane",))
    assert not is_divergent(AMDGPU, "call i32 @all(i32 %d)", sources)
    assert not is_divergent(AMDGPU, "call i32 @opaque(i32 %u)", sources)
    assert is_divergent(AMDGPU, "call i32 @opaque(i32 %d)", sources)
    assert is_divergent(AMDGPU, "call i32 @op.lane()", sources)
    assert is_divergent(AMDGPU, "load i32, ptr addrspace(1) null", sources)


def test_custom_sources_apply_to_passes_and_parsed_modules(capsys):
    text, sources = "define i32 @f(i32 %a) {\n  ret i32 %a\n}\n", Sources(kernels=("*",))
    assert Uniformity(parse_module(text).function("f")).is_divergent("%a")
    assert not Uniformity(parse_module(text, sources=sources).function("f")).is_divergent("%a")
    structurize(text, "print<uniformity>")
    assert "DIVERGENT" in capsys.readouterr().err
    structurize(text, "print<uniformity>", sources=sources)
    assert "DIVERGENT" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("triple", "cpu", "convention", "annotations"),
    [
        (AMDGPU, "gfx90a", "amdgpu_kernel", ""),
        (AMDGPU, "gfx90a", "amdgpu_ps", ""),
        (NVPTX, "sm_70", "ptx_kernel", ""),
        (NVPTX, "sm_70", "", ""),
        (NVPTX, "sm_70", "", '!nvvm.annotations = !{!0}\n!0 = !{ptr @f, !"kernel", i32 1}'),
    ],
)
def test_argument_divergence_matches_llvm(triple, cpu, convention, annotations):
    text = f"""target triple = "{triple}"
    define {convention} void @f(<2 x i32> %a, i32 inreg %b, i32 %inreg) {{ ret void }}
    {annotations}"""
    uniformity = Uniformity(parse_module(text).function("f"))
    actual = set(filter(uniformity.is_divergent, ["%a", "%b", "%inreg"]))
    assert actual == llvm_uniformity.find_divergence(text, cpu)["f"].values


def test_formatting_does_not_affect_uniformity():
    def classify_values(text):
        for function in parse_module(text).functions:
            uniformity = Uniformity(function)
            for block in function.blocks:
                yield from map(uniformity.is_divergent, block.definitions)

    text = kernels.build_module([kernels.generate_sample(seed) for seed in range(4)])
    expected = list(classify_values(text))
    assert set(expected) == {True, False}
    for layout in layouts.LAYOUTS:
        assert list(classify_values(layout(text, random.Random(0)))) == expected, layout.__name__


def test_writable_buffer_with_quoted_element_type_is_divergent():
    text = (CASES / "core" / "uniformity-quoted-element-type.ll").read_text()
    uniformity = Uniformity(parse_module(text).function("f"))
    assert uniformity.is_divergent("%x") and uniformity.is_divergent("%y")
