"""Adds our passes to Numba's pipeline: `njit` for the CPU, and the modules `vulkan` and `ptx`.

Each checks for its optional dependency on first import, and needs none of the others'.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .decorator import njit
    from .kernel import gpu_kernel

__all__ = ["gpu_kernel", "njit"]

_MODULES = {"gpu_kernel": ".kernel", "njit": ".decorator"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)
