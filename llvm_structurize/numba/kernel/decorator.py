"""The decorator, and the object that compiles and launches its function."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Hashable, Sequence
from functools import cache, partial, update_wrapper
from typing import Any, NamedTuple, overload

import numpy as np
from numba.core import sigutils, types

from ...runtime import DeviceBuffer, launch_kernel
from ...runtime.device import open_device_in_background
from ...targets.kernel import DEFAULT_WORKGROUP_SIZE
from ...targets.kernel.interface import VULKAN
from .arguments import LaunchArguments, get_numba_type
from .compiler import NumbaKernel, compile_kernel
from .target import create_dispatcher


class _Specialization(NamedTuple):
    kernel: NumbaKernel
    written_indices: frozenset[int]
    """The indices of the buffers that it may write."""


@overload
def gpu_kernel(function: Callable[..., None], /) -> GpuKernel: ...
@overload
def gpu_kernel(
    *,
    workgroup_size: int = ...,
    merge_loops: bool = ...,
    fastmath: bool | set[str] = ...,
    boundscheck: bool = ...,
    error_model: str = ...,
) -> Callable[[Callable[..., None]], GpuKernel]: ...
def gpu_kernel(
    function: Callable[..., None] | None = None,
    /,
    *,
    workgroup_size: int = DEFAULT_WORKGROUP_SIZE,
    merge_loops: bool = False,
    fastmath: bool | set[str] = False,
    boundscheck: bool = False,
    error_model: str = "python",
) -> Any:
    """Make a kernel of `function`, whose first parameter is the thread's index.

    `merge_loops` is as for `build_kernel`. `fastmath`, `boundscheck` and `error_model` are as for
    `numba.njit`.
    """
    options = {"fastmath": fastmath, "boundscheck": boundscheck, "error_model": error_model}
    decorate = partial(
        GpuKernel, workgroup_size=workgroup_size, merge_loops=merge_loops, options=options
    )
    return decorate if function is None else decorate(function)


class GpuKernel:
    """The kernel of `function`, which is compiled for each combination of argument types."""

    def __init__(
        self,
        function: Callable[..., None],
        workgroup_size: int,
        merge_loops: bool,
        options: dict[str, Any],
    ) -> None:
        if not inspect.isfunction(function):
            raise TypeError(f"gpu_kernel takes a Python function, not {type(function).__name__}")
        code = function.__code__
        is_variadic = code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
        if not code.co_argcount or is_variadic or code.co_kwonlyargcount:
            raise TypeError(
                f"'{function.__name__}' has the parameters {inspect.signature(function)}: expected "
                "the thread index, and then any fixed number of positional parameters"
            )
        if not isinstance(workgroup_size, int):
            raise TypeError(f"workgroup_size is {workgroup_size!r}: expected an integer")
        if options["error_model"] not in ("python", "numpy"):
            raise ValueError(
                f"error_model is {options['error_model']!r}: expected 'python' or 'numpy'"
            )
        update_wrapper(self, function)
        self.py_func = function
        self._parameter_names = code.co_varnames[1 : code.co_argcount]
        self._workgroup_size = workgroup_size
        self._merge_loops = merge_loops
        self._dispatcher = create_dispatcher(function, **options)
        self._specializations: dict[Hashable, _Specialization] = {}

    def __call__(self, *arguments: Any) -> None:
        name = self.py_func.__name__
        raise TypeError(f"'{name}' is a kernel: call {name}.launch(thread_count, *arguments)")

    def launch(self, thread_count: int, *arguments: Any) -> None:
        """Run the function for each index in `range(thread_count)`, on the Vulkan device.

        Each of `arguments` is a number, a NumPy array, a `DeviceBuffer`, or a tuple of those.
        Arrays are updated in place. If threads raise, all others still run, and then the exception
        of the one with the lowest index is raised.
        """
        if len(arguments) != len(self._parameter_names):
            arguments = self._add_defaults(arguments)
        if isinstance(thread_count, tuple | list):
            raise TypeError(f"thread_count is {thread_count!r}: expected an integer")
        flat = LaunchArguments(arguments)
        specialization = self._specializations.get(flat.key)
        if specialization is None:
            open_device_in_background()
            kernel = self.build(tuple(map(get_numba_type, arguments)))
            written = [index for index, each in enumerate(kernel.arguments) if each.is_written]
            specialization = _Specialization(kernel, frozenset(written))
            self._specializations[flat.key] = specialization
        kernel = specialization.kernel
        may_raise = kernel.arguments[-1].is_written
        status = np.zeros(len(kernel.raise_sites), np.uint32) if may_raise else None
        launch_kernel(
            kernel, thread_count, *flat.values, _get_unused_status() if status is None else status
        )
        flat.copy_results(specialization.written_indices)
        if status is not None and np.count_nonzero(status):
            site = kernel.raise_sites[status.argmax()]
            error = site.exception_class(*site.arguments)
            note = f"raised by thread {~status.max()} of the kernel '{self.py_func.__name__}'"
            vars(error)["__notes__"] = [f"{note} at {site.location}" if site.location else note]
            raise error

    def build(self, signature: Any, *, target: str = VULKAN) -> NumbaKernel:
        """Return the kernel for `target`, which is as for `build_kernel`.

        `signature` has the Numba types of the parameters after the thread index, as a tuple or a
        string.
        """
        if isinstance(signature, str) and "(" not in signature:
            signature = f"({signature.strip().removesuffix(',')},)" if signature else ()
        argument_types, _ = sigutils.normalize_signature(
            (signature,) if isinstance(signature, types.Type) else signature
        )
        self._check_count(len(argument_types), len(self._parameter_names))
        return compile_kernel(
            self._dispatcher, argument_types, target, self._workgroup_size, self._merge_loops
        )

    def _add_defaults(self, arguments: Sequence[Any]) -> tuple[Any, ...]:
        defaults = self.py_func.__defaults__ or ()
        required_count = len(self._parameter_names) - len(defaults)
        self._check_count(len(arguments), required_count)
        return (*arguments, *defaults[len(arguments) - required_count :])

    def _check_count(self, count: int, required_count: int) -> None:
        names = self._parameter_names
        if not required_count <= count <= len(names):
            raise TypeError(
                f"the kernel '{self.py_func.__name__}' takes {len(names)} arguments "
                f"({', '.join(names)}) after the thread index, not {count}"
            )


@cache
def _get_unused_status() -> DeviceBuffer:
    """Return the status buffer of the kernels that cannot raise."""
    return DeviceBuffer(np.zeros(1, np.uint32))
