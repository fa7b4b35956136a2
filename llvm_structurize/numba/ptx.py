"""Compiles a numba-cuda kernel to PTX through our passes, with no GPU.

    Python -> one LLVM module for each function -> our passes -> NVVM -> PTX

The modules are edited as text, so they keep the typed pointers that NVVM needs below sm_100.

This file cannot be `cuda.py`: numba-cuda's import hook claims any module whose full name contains
"numba.cuda", and recurses infinitely.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any, NamedTuple

from ..api import DEFAULT_PASSES, structurize
from ..pipeline.parser import parse_pipeline
from .callees import restore_source_loops
from .hooks import NUMBA_CUDA

NUMBA_CUDA.check_hooks()

from numba import cuda  # noqa: E402
from numba.cuda import compiler  # noqa: E402
from numba.cuda.cudadrv import devices  # noqa: E402
from numba.cuda.descriptor import cuda_target  # noqa: E402
from numba.cuda.dispatcher import CUDADispatcher  # noqa: E402

__all__ = ["Compiled", "compile_kernel", "compile_ptx"]


class Compiled(NamedTuple):
    llvm: list[str]
    """NVVM's input modules: the kernel's, then those of its callees."""
    ptx: list[str]
    """One text, or under `debug=True` one for each module."""
    return_type: Any


def compile_kernel(
    pyfunc: Any,
    sig: Any,
    *,
    passes: str = DEFAULT_PASSES,
    cc: tuple[int, int] | None = None,
    device: bool = False,
    abi: str = "numba",
    **options: Any,
) -> Compiled:
    """Compile the kernel `pyfunc` and its device functions for `sig`, with the pipeline `passes`.

    The other parameters are those of `numba.cuda.compile_ptx`.
    """
    parse_pipeline(passes)
    cc = compiler._default_cc(cc)
    with compiler.global_compiler_lock, _attach_stub_device(cc):
        with restore_source_loops(pyfunc, cuda_target, _clone_dispatcher) as clone:
            library, return_type = compiler._compile_pyfunc_with_fixup(
                clone, sig, cc=cc, device=device, abi=abi, **options
            )
        modules = _run_passes(library, passes)
        return Compiled(modules, list(library.get_asm_strs(cc=cc)), return_type)


def compile_ptx(
    pyfunc: Any, sig: Any, *, passes: str = DEFAULT_PASSES, **options: Any
) -> tuple[str, Any]:
    """Return the PTX and the return type as `numba.cuda.compile_ptx` does, after `passes`."""
    compiled = compile_kernel(pyfunc, sig, passes=passes, **options)
    if len(compiled.ptx) > 1:
        raise RuntimeError("debug=True gives one PTX text for each function: use compile_kernel()")
    return compiled.ptx[0], compiled.return_type


def _clone_dispatcher(dispatcher: Any, function: Any) -> Any:
    """Return a device function for `function`, with the options and signatures of `dispatcher`."""
    options = {"debug": False, "opt": True, **dispatcher.targetoptions, "device": True}
    clone = CUDADispatcher(function, options)
    if not dispatcher._can_compile:
        for signature in dispatcher.nopython_signatures:
            clone.compile_device(signature.args, signature.return_type)
        clone.disable_compile()
    return clone


def _run_passes(library: Any, passes: str) -> list[str]:
    """Run `passes` on the modules of `library`, and return them.

    Only the kernel's copies of the texts change, so other kernels link the original functions.
    """
    # A function that is reached along two paths is listed twice.
    results = {text: structurize(text, passes) for text in dict.fromkeys(library.llvm_strs)}
    modules = library._llvm_strs = list(results.values())
    if library.llvm_strs != modules:
        raise NUMBA_CUDA.create_mismatch_error("CUDACodeLibrary.llvm_strs does not read _llvm_strs")
    return modules


@contextmanager
def _attach_stub_device(cc: tuple[int, int]) -> Iterator[None]:
    """Attach a stub device with the compute capability `cc` to this thread, if there is no GPU.

    numba-cuda compiles a `@cuda.jit` device function for the current device, regardless of its
    caller's `cc`, and queries only that device's compute capability.
    """
    runtime = devices._runtime
    attached_context = runtime._get_attached_context()
    if attached_context is None and not cuda.is_available():
        stub_context = SimpleNamespace(device=SimpleNamespace(compute_capability=cc))
        runtime._set_attached_context(stub_context)
    try:
        yield
    finally:
        runtime._set_attached_context(attached_context)
