"""Compiles a Numba function to a `Kernel`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from numba.core import types
from numba.core.compiler_lock import global_compiler_lock

from ...binding.worker import prestart_workers
from ...ir import StructurizeError
from ...targets.kernel import Kernel, build_kernel
from ...targets.kernel.interface import VULKAN
from ...targets.undefined import UndefinedSymbolError
from .entry_point import EntryPoint
from .support import SUPPORT_LIBRARY
from .target import Dispatcher, RaiseSite

_ALLOCATOR_PREFIXES = ("NRT_", "numba_list_", "numba_dict_", "numba_set_")


@dataclass(frozen=True, eq=False)
class NumbaKernel(Kernel):
    raise_sites: tuple[RaiseSite, ...] = ()
    """The exception for each word of the last argument, which must be zero before a launch."""


def compile_kernel(
    dispatcher: Dispatcher,
    argument_types: Sequence[Any],
    target: str,
    workgroup_size: int,
    merge_loops: bool,
) -> NumbaKernel:
    """Compile the function of `dispatcher` for a thread index and then `argument_types`.

    Raises `TypeError`, `StructurizeError`, or Numba's own errors.
    """
    prestart_workers()
    function = dispatcher.py_func
    all_types = (types.int64, *argument_types)
    name = function.__name__.strip("<>")
    with global_compiler_lock:
        dispatcher.compile(all_types)
        result = dispatcher.overloads[all_types]
        if result.signature.return_type != types.none:
            raise TypeError(
                f"the kernel '{name}' returns {result.signature.return_type}: store the result in "
                "an array argument"
            )
        # Another name could be that of a function that the kernel calls, such as `sqrt`.
        entry_point = EntryPoint(result, f"{name}_kernel", 32 if target == VULKAN else 64)
        libraries = [str(each) for library in entry_point.libraries for each in library.modules]
    try:
        kernel = build_kernel(
            entry_point.module,
            f"{name}_kernel",
            target=target,
            workgroup_size=workgroup_size,
            merge_loops=merge_loops,
            libraries=[*libraries, SUPPORT_LIBRARY],
        )
    except UndefinedSymbolError as error:
        code = function.__code__
        raise _explain_undefined(error, name, f"{code.co_filename}:{code.co_firstlineno}") from None
    # Numba has checked the dtypes, and the optimizer may access the elements as another type.
    arguments = tuple([replace(each, element_type=None) for each in kernel.arguments])
    fields: dict[str, Any] = vars(kernel) | {"arguments": arguments}
    return NumbaKernel(**fields, raise_sites=tuple(entry_point.raise_sites))


def _explain_undefined(error: UndefinedSymbolError, name: str, location: str) -> StructurizeError:
    subject = f"the kernel '{name}' at {location}"
    if any(symbol.startswith(_ALLOCATOR_PREFIXES) for symbol in error.names):
        return StructurizeError(
            f"{subject} allocates memory, which a GPU thread cannot: pass a scratch array, or use "
            "a tuple or a loop. New arrays, array expressions, assignments of one array to a "
            "slice of another, lists, sets, dictionaries and computed strings all allocate"
        )
    if any(symbol.startswith("__oc") for symbol in error.names):
        return error
    return StructurizeError(
        f"{subject} calls code that exists only on the CPU, as print, random numbers and object "
        f"mode do: {', '.join(error.names)}"
    )
