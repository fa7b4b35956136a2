"""A Numba target that types and lowers as the CPU's does, and only collects the IR.

The CPU target would vectorize each callee for the host, and compile it to machine code. This one
inherits all of its overloads, and leaves optimization to `build_kernel`.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from importlib import import_module
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from llvmlite import binding, ir
from numba.core import callconv, codegen, cpu, dispatcher, target_extension, types, typing
from numba.core.descriptors import TargetDescriptor

TARGET_NAME = "llvm_structurize"
RUN_TIME_VALUE = "<run-time value>"
"""Replaces an exception's argument that is not a constant."""

_HOST_ADDRESS = "host_address"
_DATA_LAYOUT = "e-i64:64-n32:64"
_IMPLEMENTATION_MODULES = (
    *("core.optional", "core.inline_closurecall", "misc.literal", "np.arrayobj", "np.arraymath"),
    *("cpython.builtins", "cpython.enumimpl", "cpython.iterators", "cpython.numbers"),
    *("cpython.rangeobj", "cpython.slicing", "cpython.tupleobj", "cpython.unicode"),
    *("cpython.listobj", "cpython.setobj"),
)
"""The modules of `numba` that register their implementations when they are imported."""
_REGISTRY_MODULES = ("cpython.mathimpl", "cpython.cmathimpl", "cpython.printimpl", "np.npyimpl")
_INHERITED_OPTIONS = ("fastmath", "error_model", "boundscheck", "inline", "forceinline")


class RaiseSite(NamedTuple):
    """An exception that a kernel may raise."""

    exception_class: type[BaseException]
    arguments: tuple[Any, ...]
    location: str
    """Its file and line, or "" if Numba gives none."""


_raise_sites: list[RaiseSite] = []
"""Each one's index plus 1 is the integer that stands for it in place of a pointer."""


class Library(codegen.CodeLibrary):  # type: ignore[misc]
    """The IR modules of one function, and the libraries of its callees."""

    def __init__(self, generator: Any, name: str) -> None:
        super().__init__(generator, name)
        self.modules: list[Any] = []
        self.callees: list[Library] = []
        self.raise_sites: dict[int, RaiseSite] = {}
        """Those of `modules`, by the integer that stands for each."""

    def add_linking_library(self, library: Library) -> None:
        self.callees.append(library)

    def add_ir_module(self, module: Any) -> None:
        self.modules.append(module)

    def finalize(self) -> None:
        self._finalized = True

    def get_function(self, name: str) -> Any:
        return next(each.globals[name] for each in self.modules if name in each.globals)

    def get_llvm_str(self) -> str:
        return "\n".join(map(str, self.modules))

    def get_asm_str(self) -> str:
        raise NotImplementedError("the library has no machine code")

    def find_dependencies(self) -> list[Library]:
        """Return this library, and those of all its direct and indirect callees."""
        libraries = [self]
        for library in libraries:
            libraries += [each for each in dict.fromkeys(library.callees) if each not in libraries]
        return libraries


class _Codegen(codegen.Codegen):  # type: ignore[misc]
    _library_class = Library

    def __init__(self) -> None:
        self._target_data = binding.create_target_data(_DATA_LAYOUT)

    def _create_empty_module(self, name: str) -> Any:
        module = ir.Module(name)
        module.data_layout = _DATA_LAYOUT
        return module

    def _add_module(self, module: Any) -> None:
        """There is no execution engine to add it to."""


class _CallConvention(callconv.CPUCallConv):  # type: ignore[misc]
    """Passes an exception as an integer, where the CPU's passes a pointer to its pickle."""

    def set_static_user_exc(
        self, builder: Any, exc: Any, exc_args: Any = None, loc: Any = None, func_name: Any = None
    ) -> None:
        if exc is None:
            raise TypeError("a kernel cannot raise an exception again: name its class")
        location = f"{loc.filename}:{loc.line}" if loc else ""
        _raise_sites.append(RaiseSite(exc, exc_args or (), location))
        self.context.active_code_library.raise_sites[len(_raise_sites)] = _raise_sites[-1]
        pointer = ir.Constant(ir.IntType(64), len(_raise_sites)).inttoptr(callconv.excinfo_ptr_t)
        builder.store(pointer, self._get_excinfo_argument(builder.function))

    def set_dynamic_user_exc(
        self,
        builder: Any,
        exc: Any,
        exc_args: Any,
        nb_types: Any,
        loc: Any = None,
        func_name: Any = None,
    ) -> None:
        arguments = [RUN_TIME_VALUE if isinstance(each, ir.Value) else each for each in exc_args]
        self.set_static_user_exc(builder, exc, tuple(arguments), loc)


class _TargetContext(cpu.CPUContext):  # type: ignore[misc]
    allow_dynamic_globals = False  # A global array is copied into the kernel.

    def init(self) -> None:
        self.is32bit = False
        self._internal_codegen = _Codegen()

    def load_additional_registries(self) -> None:
        for name in _IMPLEMENTATION_MODULES:
            import_module(f"numba.{name}")
        for name in _REGISTRY_MODULES:
            self.install_registry(import_module(f"numba.{name}").registry)
        import_module("numba.core.entrypoints").init_all()

    @property
    def call_conv(self) -> Any:
        return _CallConvention(self)

    def add_dynamic_addr(self, builder: Any, intaddr: int, info: str) -> Any:
        """Return an undefined symbol for a host address, which is an error only if it is used."""
        module, byte = builder.module, ir.IntType(8)
        return module.globals.get(_HOST_ADDRESS) or ir.GlobalVariable(module, byte, _HOST_ADDRESS)

    def post_lowering(self, mod: Any, library: Library) -> None:
        if self.fastmath:
            cpu.fastmathpass.rewrite_module(mod, self.fastmath)

    def create_cpython_wrapper(self, *arguments: Any, **keywords: Any) -> None:
        """Python never calls the function."""

    def create_cfunc_wrapper(self, *arguments: Any, **keywords: Any) -> None:
        """C never calls the function."""

    def get_executable(self, library: Library, fndesc: Any, env: Any) -> object:
        """Return the key by which Numba finds the function's library."""
        return library


class _TypingContext(typing.Context):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self._clones: WeakKeyDictionary[Any, Dispatcher] = WeakKeyDictionary()

    def resolve_value_type(self, val: Any) -> Any:
        """Type a callee from `numba.njit` as a dispatcher of this target."""
        if isinstance(val, dispatcher.Dispatcher) and not isinstance(val, Dispatcher):
            if val not in self._clones:
                options = {
                    name: value
                    for name, value in val.targetoptions.items()
                    if name in _INHERITED_OPTIONS
                }
                self._clones[val] = create_dispatcher(val.py_func, locals=val.locals, **options)
            return types.Dispatcher(self._clones[val])
        return super().resolve_value_type(val)


class _Descriptor(TargetDescriptor):  # type: ignore[misc]
    options = cpu.CPUTargetOptions

    @cached_property
    def typing_context(self) -> Any:
        return _TypingContext()

    @cached_property
    def target_context(self) -> Any:
        return _TargetContext(self.typing_context, TARGET_NAME)


class Dispatcher(dispatcher.Dispatcher):
    targetdescr = _Descriptor(TARGET_NAME)

    def add_overload(self, cres: Any) -> None:
        self.overloads[tuple(cres.signature.args)] = cres

    def compile(self, sig: Any) -> Any:
        with target_extension.target_override(TARGET_NAME):
            return super().compile(sig)


def create_dispatcher(function: Callable[..., Any], **options: Any) -> Dispatcher:
    """Return the dispatcher of `function`. `options` are those of `numba.njit`."""
    local_types = options.pop("locals", None)
    for ignored in ("cache", "parallel", "_target"):
        options.pop(ignored, None)
    return Dispatcher(function, local_types, {**options, "nopython": True})


class _Hardware(target_extension.CPU):  # type: ignore[misc]
    """As a subclass of `CPU`, it has the overloads for the CPU."""


target_extension.target_registry[TARGET_NAME] = _Hardware
target_extension.dispatcher_registry[_Hardware] = Dispatcher
target_extension.jit_registry[_Hardware] = lambda **options: (
    lambda function: create_dispatcher(function, **options)
)
