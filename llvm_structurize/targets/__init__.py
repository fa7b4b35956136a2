"""Compiles IR to GPU binaries, with llvmlite's code generators and our structurizer."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["Kernel", "build_kernel", "compile_amdgpu", "compile_spirv"]

if TYPE_CHECKING:
    from .amdgpu import compile_amdgpu
    from .kernel import Kernel, build_kernel
    from .spirv import compile_spirv
else:
    _DEFINING_MODULES = {
        "Kernel": ".kernel",
        "build_kernel": ".kernel",
        "compile_amdgpu": ".amdgpu",
        "compile_spirv": ".spirv",
    }

    def __getattr__(name):
        """Import `name` on first use, so that a program loads only the target that it needs."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_DEFINING_MODULES[name], __name__), name)

    def __dir__():
        return sorted({*globals(), *__all__})
