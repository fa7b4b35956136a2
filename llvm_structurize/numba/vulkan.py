"""numba-vulkan's `jit`, with our structurizer replacing both numba-vulkan's and LLVM's.

    Python -> LLVM IR -> link, optimize, legalize -> `first_half` -> our passes -> `second_half`

numba-vulkan has no hooks: its methods call one another through their modules' globals. Patching
those would affect every kernel in the process. So our subclasses run copies of the methods, in
which a few of those globals are rebound.
"""

from __future__ import annotations

from types import FunctionType, SimpleNamespace
from typing import Any

from ..ir import StructurizeError
from ..pipeline.parser import parse_pipeline
from ..targets.codegen import CodegenPipeline
from ..targets.spirv import SPIRV, SpirvTarget, create_spirv_machine
from ..targets.target import FileType
from .callees import restore_source_loops
from .fingerprint import compute_fingerprint
from .hooks import NUMBA_VULKAN

NUMBA_VULKAN.check_hooks()

import numba_vulkan  # noqa: E402
from numba_vulkan import _emit, codegen, compiler  # noqa: E402
from numba_vulkan.target import vulkan_target  # noqa: E402

__all__ = ["jit"]

_REPLACED_PASSES = ("lower_switch", "loop_simplify", "register_to_memory")
"""The LLVM passes that numba-vulkan runs only to prepare for its own structurizer."""


def jit(function: Any = None, *, passes: str = SPIRV.passes, **options: Any) -> Any:
    """Compile a kernel as `numba_vulkan.jit` does, but structured by `passes`.

    The functions that it calls are inlined, and so are structured with it. No other kernel is
    affected. An invalid pipeline raises `StructurizeError` here. A pass or a code generator that
    fails raises `numba_vulkan.SpirvCodegenError` when the kernel is compiled.
    """
    parse_pipeline(passes)

    def decorate(function: Any) -> StructuredDispatcher:
        # numba-vulkan validates the options and applies their defaults, without compiling.
        default_dispatcher = numba_vulkan.jit(function, **options)
        return StructuredDispatcher(function, default_dispatcher.targetoptions, passes)

    return decorate if function is None else decorate(function)


class StructuredDispatcher(numba_vulkan.VulkanDispatcher):  # type: ignore[misc]
    def __init__(self, py_func: Any, targetoptions: dict[str, Any], passes: str) -> None:
        super().__init__(py_func, targetoptions)
        self.passes = passes

    def compile(self, *arguments: Any, **options: Any) -> Any:
        method = _rebind_globals(
            numba_vulkan.VulkanDispatcher.compile, compile_kernel=self._compile_entry_point
        )
        return method(self, *arguments, **options)

    def compile_device(self, *arguments: Any, **options: Any) -> Any:
        method = numba_vulkan.VulkanDispatcher.compile_device
        return _rebind_globals(method, compile_vulkan=_compile_function)(
            self, *arguments, **options
        )

    def _compile_entry_point(self, result: Any, *arguments: Any, **options: Any) -> Any:
        """Run `compile_kernel` on `result` with our code generator in its target context.

        That context creates the entry point's library, which emits the SPIR-V.
        """
        generator = _Codegen(self.passes)
        context = result.target_context.subtarget(_internal_codegen=generator)
        result = result._replace(target_context=context)
        kernel = compiler.compile_kernel(result, *arguments, **options)
        if kernel.spirv not in generator.modules:
            raise NUMBA_VULKAN.create_mismatch_error(
                "it compiled a kernel without running our passes"
            )
        return kernel

    def _cache_name(self, key: Any) -> str | None:
        """Return the cache name for `key`, with the pipeline's fingerprint appended.

        Under `cache=True` a whole kernel is cached by its source and options.
        """
        name = super()._cache_name(key)
        return name and f"{name}-{compute_fingerprint(self.passes)}"


def _compile_function(function: Any, *arguments: Any) -> Any:
    """Run `compile_vulkan` on `function`, with one loop in the IR for each loop in the source."""
    with (
        compiler.global_compiler_lock,
        restore_source_loops(function, vulkan_target, _clone_dispatcher) as clone,
    ):
        return compiler.compile_vulkan(clone, *arguments)


def _clone_dispatcher(dispatcher: Any, function: Any) -> Any:
    """Return a dispatcher for `function`, with the options of a numba-vulkan `dispatcher`.

    numba-vulkan ignores the options of a callee from `numba.njit`.
    """
    has_options = isinstance(dispatcher, numba_vulkan.VulkanDispatcher)
    return numba_vulkan.VulkanDispatcher(
        function, dispatcher.targetoptions if has_options else None
    )


class _Target(SpirvTarget):
    def apply_fixups(self, output: bytes, filetype: FileType) -> bytes:
        """Return `output` unchanged: numba-vulkan has its own legalization and fix-ups."""
        return output


class _Library(codegen.VulkanCodeLibrary):  # type: ignore[misc]
    def _link_and_optimize(self) -> Any:
        pass_names = [name for name in codegen.PASSES if name not in _REPLACED_PASSES]
        if "atomic.fadd" in self._source():
            # numba-vulkan may expand it to a loop, splitting the block without updating phis.
            pass_names.append("register_to_memory")
        method = codegen.VulkanCodeLibrary._link_and_optimize
        return _rebind_globals(method, PASSES=pass_names, structurize=lambda text: text)(self)

    def get_spirv(self, exact: bool = True) -> Any:
        emit_spirv = _rebind_globals(codegen.emit_spirv, emitter=SimpleNamespace(emit=self._emit))
        # Every module is cached on disk, under its IR and these passes.
        key = (*codegen.PASSES, compute_fingerprint(self.codegen.passes))
        method = _rebind_globals(
            codegen.VulkanCodeLibrary.get_spirv, emit_spirv=emit_spirv, PASSES=key
        )
        self.codegen.modules.append(method(self, exact))
        return self.codegen.modules[-1]

    def _emit(self, text: str) -> bytes:
        machine = create_spirv_machine(codegen.TRIPLE, [f"-spirv-ext={_emit.EXTENSIONS}"])
        try:
            return CodegenPipeline(_Target(), machine).compile(text, "obj", self.codegen.passes)
        except StructurizeError as error:
            raise numba_vulkan.SpirvCodegenError(str(error)) from error


class _Codegen(codegen.VulkanCodegen):  # type: ignore[misc]
    _library_class = _Library

    def __init__(self, passes: str) -> None:
        super().__init__("llvm_structurize")
        self.passes = passes
        self.modules: list[bytes] = []
        """The modules that our library has generated or loaded from the cache."""


def _rebind_globals(function: Any, **overrides: Any) -> Any:
    """Return a copy of `function` whose globals are updated with `overrides`."""
    for name in overrides:
        if name not in function.__code__.co_names:
            raise NUMBA_VULKAN.create_mismatch_error(f"{function.__qualname__} does not use {name}")
    scope = function.__globals__ | overrides
    return FunctionType(function.__code__, scope, None, function.__defaults__, function.__closure__)
