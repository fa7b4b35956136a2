"""Finds real GPU libraries, as bitcode: Debian's ROCm and libclc packages, and NVIDIA's wheel."""

import sys
from pathlib import Path

from harness.drivers.tools import report_missing

_ROCM = ("lib/*/amdgcn/bitcode/{}.bc", "lib/llvm-*/lib/clang/*/amdgcn/bitcode/{}.bc")
_SOURCES = {
    **{
        name: ("rocm-device-libs", ["/usr"], [pattern.format(name) for pattern in _ROCM])
        for name in ("ocml", "ockl", "opencl")
    },
    "libclc": ("libclc-22", ["/usr"], ["lib/clc/amdgcn-amd-amdhsa.bc"]),
    "libdevice": ("numba-cuda[cu13]", sys.path, ["nvidia/*/nvvm/libdevice/libdevice.*.bc"]),
}
NAMES = tuple(_SOURCES)


def find_library(name):
    """Return the path of the library `name`, or None if it is not installed."""
    _, roots, patterns = _SOURCES[name]
    matches = (sorted(Path(root).glob(pattern)) for root in roots for pattern in patterns)
    return next((paths[-1] for paths in matches if paths), None)


def require_library(name):
    """Return the path of the library `name`. If it is missing, skip the test, or fail it in CI."""
    return find_library(name) or report_missing(f"{name} (from {_SOURCES[name][0]})")
