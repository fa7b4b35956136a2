"""`parse_triple` against the normalization in LLVM 22's own library."""

import itertools
import subprocess
import sys
from pathlib import Path

import pytest

from harness.drivers.tools import require_tool
from llvm_structurize.analysis.constraints import get_phi_rules
from llvm_structurize.ir import Module
from llvm_structurize.ir.target import set_triple
from llvm_structurize.ir.triple import Triple, parse_triple

NORMALIZE_WITH_LLVM = """
import ctypes, sys
normalize = ctypes.CDLL(sys.argv[1]).LLVMNormalizeTargetTriple
normalize.restype = ctypes.c_char_p
for name in sys.stdin.read().split():
    print(normalize(name.encode()).decode())
"""

CPU_TRIPLES = """
x86_64-linux-gnu x86_64-pc-win32 i686-w64-mingw32 x86_64-pc-cygwin x86_64-pc-msys arm-none-eabi
armv7a-linux-androideabi21 armv7-suse-linux-gnueabi aarch64-apple-macosx14.0.0 arm64-macos
x86_64-windows-gnu x86_64-windows-elf x86_64-pc-windows-msvc19.1 riscv64-elf wasm32-wasip1
ppc64le-linux thumbv7em-none-eabihf x86_64-unknown-linux-gnu-elf linux-mips64el s390x-ibm-zos
"""


def list_gpu_triples():
    """Yield every order of up to four components of each GPU target, some empty or unknown."""
    for components in (
        "amdgcn amd amdhsa opencl",
        "amdgcn mesa mesa3d amdpal",
        "spirv1.6 pc vulkan1.3 compute",
        "spirv64v1.2 intel vulkan library",
        "nvptx64 nvidia cuda none",
        "dxil ms shadermodel6.3 pixel",
        "dxil shadermodel6.x shadermodel5.1 library",
    ):
        for length in range(1, 5):
            for order in itertools.permutations([*components.split(), "", "unknown"], length):
                if set(order) - {"", "unknown"}:
                    yield "-".join(order)


def test_normalization_matches_llvm():
    library = Path(require_tool("llc-22")).resolve().parents[1] / "lib" / "libLLVM.so"
    names = [*CPU_TRIPLES.split(), *list_gpu_triples()]
    command = [sys.executable, "-c", NORMALIZE_WITH_LLVM, str(library)]
    output = subprocess.check_output(command, input="\n".join(names), text=True)
    expected = dict(zip(names, output.split(), strict=True))
    assert {name: parse_triple(name).name for name in names} == expected


@pytest.mark.parametrize("name", ["", "--", "unknown", "unknown-unknown-unknown"])
def test_unknown_components_give_the_empty_triple(name):
    assert parse_triple(name) == Triple()


def test_components_are_named():
    expected = Triple("spirv1.6", "unknown", "vulkan1.3", "compute")
    assert parse_triple("spirv1.6-vulkan1.3-compute") == expected


def test_analyses_read_the_normalized_triple():
    module = Module('target triple = "shadermodel6.3-dxil"\ndefine void @f() {\n  ret void\n}\n')
    assert module.triple == "shadermodel6.3-dxil"
    assert get_phi_rules(module.parse_function(module.definitions[0])).is_dxil


def test_with_triple_normalizes_as_opt_does():
    assert set_triple("", "amdgcn-amdhsa") == 'target triple = "amdgcn-unknown-amdhsa"\n'
