"""Every entry point reads a triple and features as `llc` reads -mtriple and -mattr."""

import re
import subprocess

import pytest

from harness.drivers.tools import CASES, ROOT, require_tool
from llvm_structurize import StructurizeError
from llvm_structurize.cli.llc import run_command
from llvm_structurize.targets import compile_amdgpu, compile_spirv
from llvm_structurize.targets.amdgpu import Machine, amdgpu_split
from llvm_structurize.targets.spirv import DEFAULT_TRIPLE, create_spirv_machine

KERNEL = (CASES / "amdgpu" / "short-triple.ll").read_text()
SHADER = (ROOT / "examples" / "shader.ll").read_text()
EMPTY_SHADER = """define void @main() "hlsl.numthreads"="1,1,1" "hlsl.shader"="compute" {
  ret void
}"""
LLVMLITE_DEFAULT = "unknown-unknown-unknown"


def run_llc(text, *flags):
    return subprocess.check_output([require_tool("llc-22"), *flags], input=text.encode())


def compile_with_command(directory, text, *flags):
    (directory / "input.ll").write_text(text)
    assert run_command([*flags, str(directory / "input.ll"), f"-o={directory}/output"]) == 0
    return (directory / "output").read_bytes()


def test_short_triple_gives_a_kernel_descriptor_in_every_entry_point(tmp_path):
    flags = ["-mcpu=gfx90a", "-filetype=obj"]
    expected = run_llc(KERNEL, "-mtriple=amdgcn-amdhsa", *flags)
    assert b"k.kd" in expected
    assert compile_with_command(tmp_path, KERNEL, "-mtriple=amdgcn-amdhsa", *flags) == expected
    assert compile_amdgpu(KERNEL, "gfx90a", triple="amdgcn-amdhsa") == expected
    assert compile_amdgpu('target triple = "amdgcn-amdhsa"\n' + KERNEL, "gfx90a") == expected
    assert amdgpu_split(Machine("amdgcn-amdhsa", "gfx90a")).compile(KERNEL) == expected


@pytest.mark.parametrize(
    "flags",
    [
        "-mcpu=gfx90a -march=amdgcn -mtriple=r600-amdhsa",
        "-mcpu=gfx90a -mtriple=amdgcn-amdhsa -mattr=xnack,,-SRAMECC",
    ],
)
def test_options_produce_the_same_object_as_llc(tmp_path, flags):
    flags = [*flags.split(), "-filetype=obj"]
    assert compile_with_command(tmp_path, KERNEL, *flags) == run_llc(KERNEL, *flags)


def test_default_triple_of_llvmlite_counts_as_none(tmp_path):
    expected = compile_amdgpu(KERNEL, "gfx90a")
    assert compile_amdgpu(f'target triple = "{LLVMLITE_DEFAULT}"\n{KERNEL}', "gfx90a") == expected
    assert amdgpu_split(Machine(LLVMLITE_DEFAULT, "gfx90a")).compile(KERNEL) == expected
    expected = compile_spirv(SHADER)
    assert compile_spirv(SHADER.replace(DEFAULT_TRIPLE, LLVMLITE_DEFAULT)) == expected
    flags = [f"-mtriple={LLVMLITE_DEFAULT}", "-filetype=obj"]
    assert compile_with_command(tmp_path, SHADER, *flags) == expected
    assert create_spirv_machine(LLVMLITE_DEFAULT) == create_spirv_machine()


@pytest.mark.parametrize(
    "triple", ["spirv1.6-vulkan1.3-compute", "spirv-vulkan-library", "spirv-unknown-vulkan"]
)
def test_spirv_triples_select_the_version_and_memory_model_of_llc(triple):
    expected = run_llc(EMPTY_SHADER, f"-mtriple={triple}", "-O0", "-filetype=obj")
    module = compile_spirv(SHADER, triple=triple)
    assert module[:8] == expected[:8]  # The magic number and the version.
    listing = subprocess.check_output([require_tool("spirv-dis"), "-"], input=module).decode()
    assert re.search(r"OpMemoryModel Logical GLSL450\s+OpEntryPoint GLCompute", listing)
    validate = [require_tool("spirv-val"), "--target-env", "vulkan1.3", "-"]
    subprocess.run(validate, input=module, check=True)


def test_features_apply_to_functions_with_a_features_attribute():
    text = KERNEL.replace("%x) {", '%x) "target-features"="+dpp" {')
    expected = run_llc(text, "-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx1100", "-mattr=cumode")
    assert b"workgroup_processor_mode 0" in expected
    assert amdgpu_split(Machine("", "gfx1100", "cumode")).compile(text, "asm") == expected


def test_processor_comes_from_attributes_and_not_from_comments():
    text = KERNEL.replace("%x) {", '%x) "target-cpu"="fiji" { ; "target-cpu"="gfx900"')
    assert compile_amdgpu(text) == compile_amdgpu(text, "fiji")
    with pytest.raises(StructurizeError, match="unknown processor 'gfx9000'"):
        compile_amdgpu(text.replace("fiji", "gfx9000"), "gfx90a")


def test_malformed_triple_is_an_error():
    with pytest.raises(StructurizeError, match="expected a triple"):
        compile_amdgpu(KERNEL, "gfx90a", triple='amdgcn-amd-"')
