"""The private APIs of Numba and its GPU targets that we use, and a check that they exist.

None of them has a public hook between its IR and its code generator. Overriding a method that has
been renamed would silently produce an unstructured build, so every such name is listed here.
"""

from __future__ import annotations

import inspect
from functools import reduce
from importlib import import_module
from importlib.metadata import version
from typing import NamedTuple


class HostCompiler(NamedTuple):
    """A compiler that we extend."""

    name: str
    module: str
    extra: str
    """The name of our optional dependency that installs it."""
    hooks: dict[str, tuple[str, ...]]
    """The leading parameter names of each "module:attribute"."""

    def check_hooks(self) -> None:
        """Raise `ImportError` unless `module` is installed and matches `hooks`."""
        try:
            import_module(self.module)
        except ModuleNotFoundError as error:
            if error.name != self.module:
                raise
            message = f"{self.name} is not installed: {self._install_command}"
            raise ModuleNotFoundError(message, name=self.module) from None
        for path, expected in self.hooks.items():
            actual = self._get_hook_parameters(path)
            if actual[: len(expected)] != expected:
                raise self.create_mismatch_error(f"{path} takes ({', '.join(actual)})")

    def create_mismatch_error(self, detail: str) -> ImportError:
        """Return the error for an unsupported version, which differs as `detail` describes."""
        return ImportError(
            f"llvm_structurize does not support {self.name} {version(self.name)}, "
            f"whose private hooks differ: {detail}. "
            f"For a version that works, {self._install_command}"
        )

    @property
    def _install_command(self) -> str:
        return f"pip install 'llvm-structurize[{self.extra}]'"

    def _get_hook_parameters(self, path: str) -> tuple[str, ...]:
        module, _, attributes = path.partition(":")
        try:
            hook: object = reduce(getattr, attributes.split("."), import_module(module))
        except (ImportError, AttributeError) as error:
            raise self.create_mismatch_error(f"{path} cannot be loaded ({error})") from error
        return tuple(inspect.signature(hook).parameters) if callable(hook) else ()


NUMBA = HostCompiler(
    "Numba",
    "numba",
    "numba",
    {
        "numba.core.caching:CompileResultCacheImpl.get_filename_base": ("self", "fullname"),
        "numba.core.caching:FunctionCache._impl_class": ("py_func",),
        "numba.core.codegen:JITCodeLibrary.__init__": ("self", "codegen", "name"),
        "numba.core.codegen:JITCodeLibrary._optimize_final_module": ("self",),
        "numba.core.codegen:JITCodeLibrary.enable_object_caching": ("self",),
        "numba.core.codegen:JITCodeLibrary.get_llvm_str": ("self",),
        "numba.core.codegen:RuntimeLinker.PREFIX": (),
        "numba.core.compiler:Compiler._compile_core": ("self",),
        "numba.core.registry:CPUDispatcher.__init__": (
            "self",
            "py_func",
            "locals",
            "targetoptions",
            "pipeline_class",
        ),
        "numba.core.registry:CPUDispatcher._reduce_states": ("self",),
        "numba.core.registry:CPUDispatcher.add_overload": ("self", "cres"),
        "numba.core.registry:CPUDispatcher.enable_caching": ("self",),
        "numba.core.sigutils:is_signature": ("sig",),
        "numba.core.typeinfer:register_dispatcher": ("disp",),
    },
)

NUMBA_KERNEL = HostCompiler(
    "Numba",
    "numba",
    "numba",
    {
        "numba.core.callconv:CPUCallConv._get_excinfo_argument": ("self", "func"),
        "numba.core.callconv:CPUCallConv.set_dynamic_user_exc": ("self", "builder", "exc"),
        "numba.core.callconv:CPUCallConv.set_static_user_exc": ("self", "builder", "exc"),
        "numba.core.codegen:Codegen._create_empty_module": ("self", "name"),
        "numba.core.cpu:CPUContext.add_dynamic_addr": ("self", "builder", "intaddr", "info"),
        "numba.core.cpu:CPUContext.create_cfunc_wrapper": ("self", "library"),
        "numba.core.cpu:CPUContext.create_cpython_wrapper": ("self", "library"),
        "numba.core.cpu:CPUContext.get_executable": ("self", "library", "fndesc", "env"),
        "numba.core.cpu:CPUContext.load_additional_registries": ("self",),
        "numba.core.cpu:CPUContext.post_lowering": ("self", "mod", "library"),
        "numba.core.dispatcher:Dispatcher.add_overload": ("self", "cres"),
        "numba.core.typing:Context.resolve_value_type": ("self", "val"),
    },
)

NUMBA_CUDA = HostCompiler(
    "numba-cuda",
    "numba_cuda",
    "cuda",
    {
        "numba.cuda.codegen:CUDACodeLibrary.get_asm_strs": ("self", "cc"),
        "numba.cuda.codegen:CUDACodeLibrary.llvm_strs": (),
        "numba.cuda.compiler:_compile_pyfunc_with_fixup": ("pyfunc", "sig"),
        "numba.cuda.compiler:_default_cc": ("cc",),
        "numba.cuda.compiler:global_compiler_lock": (),
        "numba.cuda.cudadrv.devices:_runtime._get_attached_context": (),
        "numba.cuda.cudadrv.devices:_runtime._set_attached_context": ("ctx",),
        "numba.cuda.descriptor:cuda_target.target_context._defns": (),
        "numba.cuda.descriptor:cuda_target.target_context.compile_subroutine": ("builder", "impl"),
        "numba.cuda.descriptor:cuda_target.typing_context._functions": (),
        "numba.cuda.descriptor:cuda_target.typing_context._globals": (),
        "numba.cuda.descriptor:cuda_target.typing_context._lookup_global": ("gv",),
        "numba.cuda.dispatcher:CUDADispatcher.__init__": ("self", "py_func", "targetoptions"),
        "numba.cuda.dispatcher:CUDADispatcher.compile_device": ("self", "args", "return_type"),
    },
)

NUMBA_VULKAN = HostCompiler(
    "numba-vulkan",
    "numba_vulkan",
    "vulkan",
    {
        "numba_vulkan._emit:EXTENSIONS": (),
        "numba_vulkan.codegen:VulkanCodeLibrary._link_and_optimize": ("self",),
        "numba_vulkan.codegen:VulkanCodeLibrary._source": ("self",),
        "numba_vulkan.codegen:VulkanCodeLibrary.get_spirv": ("self", "exact"),
        "numba_vulkan.codegen:VulkanCodegen._library_class": ("codegen", "name"),
        "numba_vulkan.codegen:emit_spirv": ("llvm_ir",),
        "numba_vulkan.compiler:compile_kernel": ("cres",),
        "numba_vulkan.compiler:compile_vulkan": ("pyfunc",),
        "numba_vulkan.compiler:global_compiler_lock": (),
        "numba_vulkan.dispatcher:VulkanDispatcher._cache_name": ("self", "key"),
        "numba_vulkan.dispatcher:VulkanDispatcher.compile": ("self", "argtypes"),
        "numba_vulkan.dispatcher:VulkanDispatcher.compile_device": ("self", "args"),
        "numba_vulkan.target:vulkan_target.target_context._defns": (),
        "numba_vulkan.target:vulkan_target.target_context.compile_subroutine": ("builder", "impl"),
        "numba_vulkan.target:vulkan_target.typing_context._functions": (),
        "numba_vulkan.target:vulkan_target.typing_context._globals": (),
        "numba_vulkan.target:vulkan_target.typing_context._lookup_global": ("gv",),
    },
)
