"""`filetype="hsaco"` gives a loadable code object, or says what to install."""

import subprocess

import pytest

from harness.drivers.tools import CASES, require_tool
from llvm_structurize import StructurizeError
from llvm_structurize.targets import build_kernel, compile_amdgpu
from llvm_structurize.targets.amdgpu import code_object

LIBRARY_CALL = (CASES / "kernels" / "device-library.ll").read_text()
EMPTY_KERNEL = "declare void @unused() define amdgpu_kernel void @k() { ret void }"


@pytest.mark.usefixtures("code_object_tools")
def test_device_library_function_is_linked():
    binary = compile_amdgpu(LIBRARY_CALL, "gfx1100", filetype="hsaco")
    command = [require_tool("llvm-readelf-22"), "--file-header", "--symbols", "-"]
    listing = subprocess.check_output(command, input=binary).decode()
    assert "DYN (Shared object file)" in listing and " apply_tanh.kd\n" in listing
    assert [line.split()[-1] for line in listing.splitlines() if " UND " in line] == ["UND"] * 2
    assert " __ocml_tanh_f32\n" in listing


@pytest.mark.usefixtures("code_object_tools")
def test_function_of_each_device_library_is_linked():
    text = """
    declare float @__ocml_tanh_f32(float)
    declare i64 @__ockl_get_local_size(i32)
    define amdgpu_kernel void @k(ptr %p, ptr %q, float %x) {
      %y = call float @__ocml_tanh_f32(float %x)
      %size = call i64 @__ockl_get_local_size(i32 0)
      store float %y, ptr %p
      store i64 %size, ptr %q
      ret void
    }"""
    binary = compile_amdgpu(text, "gfx90a", filetype="hsaco")
    assert b"__ocml_tanh_f32\0" in binary and b"__ockl_get_local_size\0" in binary


def test_missing_device_libraries_are_named(monkeypatch, tmp_path):
    monkeypatch.setenv("ROCM_PATH", str(tmp_path))
    message = "undefined symbol '__ocml_tanh_f32': install ROCm's device libraries"
    with pytest.raises(StructurizeError, match=message):
        compile_amdgpu(LIBRARY_CALL, "gfx90a", filetype="hsaco")
    with pytest.raises(StructurizeError, match=message):
        build_kernel(
            LIBRARY_CALL.replace("__ocml_tanh_f32", "tanhf"), "apply_tanh", target="gfx90a"
        )


@pytest.mark.usefixtures("code_object_tools")
def test_only_a_symbol_that_is_used_is_undefined():
    assert compile_amdgpu(EMPTY_KERNEL, "gfx90a", filetype="hsaco").startswith(b"\x7fELF")
    with pytest.raises(StructurizeError, match="undefined symbol 'tanhf': define it"):
        compile_amdgpu(LIBRARY_CALL.replace("__ocml_tanh_f32", "tanhf"), "gfx90a", filetype="hsaco")


def test_linker_is_found_in_rocm_and_named_if_missing(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("ROCM_PATH", str(tmp_path))
    monkeypatch.setattr(code_object, "find_spec", lambda name: None)
    with pytest.raises(StructurizeError, match=r"needs ld\.lld.*llvm-structurize\[amdgpu\]"):
        compile_amdgpu(EMPTY_KERNEL, "gfx90a", filetype="hsaco")
    (linker := tmp_path / "llvm" / "bin" / "ld.lld").parent.mkdir(parents=True)
    linker.write_text("#!/bin/sh\necho broken >&2; exit 3")
    linker.chmod(0o755)
    with pytest.raises(StructurizeError, match=r"ld\.lld exited with status 3:\nbroken"):
        compile_amdgpu(EMPTY_KERNEL, "gfx90a", filetype="hsaco")
