"""Compiles the kernels' sources: to IR for the package, and to a shared library for the CPU."""

import ctypes
import functools
import subprocess
import tempfile
from pathlib import Path

from harness.drivers.tools import require_tool
from harness.kernels import llvmlite_kernels

_DIRECTORY = Path(__file__).parent
_CLANG_FLAGS = ("-ffp-contract=off", "-w")
_RUSTC_FLAGS = ("--edition=2021", "--crate-type=cdylib", "-Cpanic=abort", "-Ccodegen-units=1", "-O")

VARIANTS = {
    "c": ("-O0", "-O2"),
    "opencl": ("-O0", "-O2"),
    "rust": ("-O",),
    "llvmlite": ("",),
}
"""The optimization levels of each front end."""


def _run(*command, source=None):
    return subprocess.check_output(
        [require_tool(command[0]), *command[1:]], input=source, text=True
    )


@functools.cache
def compile_to_ir(language, level):
    """Return the IR of all the kernels in `language`."""
    if language == "llvmlite":
        return str(llvmlite_kernels.build_module())
    if language == "rust":
        with tempfile.TemporaryDirectory() as directory:
            output = Path(directory, "kernels.ll")
            flags = [each.replace("cdylib", "lib") for each in _RUSTC_FLAGS]
            _run("rustc", *flags, "--emit=llvm-ir", _DIRECTORY / "kernels.rs", "-o", output)
            return output.read_text()
    source = ["kernels.c"] if language == "c" else ["kernels.cl", "--target=spir64"]
    flags = [*_CLANG_FLAGS, *source[1:], level, "-S", "-emit-llvm", "-o", "-"]
    return _run("clang-22", *flags, _DIRECTORY / source[0])


def _load_library(*command, source=None, mode=ctypes.RTLD_LOCAL):
    with tempfile.TemporaryDirectory() as directory:
        _run(*command, "-o", path := Path(directory, "library.so"), source=source)
        return ctypes.CDLL(path, mode)


@functools.cache
def load_host_runtime():
    source = _DIRECTORY / "host_runtime.c"
    return _load_library("clang-22", "-shared", "-fPIC", source, "-lm", mode=ctypes.RTLD_GLOBAL)


@functools.cache
def load_host_library(language):
    """Return the kernels in `language` as machine code for the CPU, made without the package."""
    load_host_runtime()
    if language == "rust":
        return _load_library("rustc", *_RUSTC_FLAGS, _DIRECTORY / "kernels.rs")
    command = ["clang-22", *_CLANG_FLAGS, "-O0", "-shared", "-fPIC", "-lm"]
    if language == "llvmlite":
        return _load_library(*command, "-xir", "-", source=compile_to_ir(language, ""))
    return _load_library(*command, _DIRECTORY / ("kernels.c" if language == "c" else "kernels.cl"))
