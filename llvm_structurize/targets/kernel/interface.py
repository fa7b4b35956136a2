"""`Kernel`: a binary, and all that a runtime must know to launch it."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass, field

VULKAN = "vulkan"
GRID_SIZE = 24
"""The bytes of a Vulkan kernel's grid: `thread_count[3]` and then `first_group[3]`, as i32."""
MAX_THREAD_COUNT = 2**31 - 1
"""In each dimension of a Vulkan launch."""
SCALAR_FORMATS = {
    **{"i1": "B", "i8": "B", "i16": "H", "i32": "I", "i64": "Q"},
    **{"half": "e", "float": "f", "double": "d"},
}
"""The scalar types of arguments, each with its format character for `struct`."""


@dataclass(frozen=True)
class Argument:
    """How one parameter of the source function is passed."""

    name: str
    """The parameter's name in the IR, which may be a number."""
    type: str
    """The value's LLVM type, `[N x i8]` for a struct, or "ptr" for a buffer."""
    size: int
    """The bytes of the value, or of an AMDGPU pointer. It is 0 for a Vulkan buffer."""
    offset: int | None = None
    """The value's offset in the uniform block, or in AMDGPU's kernel argument segment."""
    binding: int | None = None
    """The binding of a Vulkan buffer, in descriptor set 0."""
    is_written: bool = False
    """Whether the kernel may write the buffer. On AMDGPU, that is assumed of each."""
    element_type: str | None = None
    """The scalar LLVM type of all accesses to a Vulkan buffer, if there is exactly one."""


@dataclass(frozen=True, eq=False)
class Kernel:
    """The result of `build_kernel`. It can be pickled."""

    binary: bytes = field(repr=False)
    """A SPIR-V module, or a linked AMDGPU code object."""
    entry_point: str
    target: str
    """An AMDGPU processor, or "vulkan"."""
    workgroup_size: tuple[int, int, int]
    arguments: tuple[Argument, ...]
    has_barrier: bool
    """If set, each thread count must be a multiple of the workgroup size."""
    features: frozenset[str] = frozenset()
    """The optional Vulkan device features that it needs, such as "shaderFloat64"."""
    uniform_binding: int | None = None
    """The binding of the Vulkan uniform block, which holds the values and then the grid."""
    grid_offset: int | None = None
    """The offset of the grid in the uniform block."""
    trap_binding: int | None = None
    """The binding of a Vulkan buffer whose first word a trap sets to 1, if the kernel has one."""


def expand_dimensions(sizes: int | Sequence[int], name: str) -> tuple[int, int, int]:
    """Return `sizes` with 1 for each missing dimension. `name` is for the `TypeError`."""
    listed = sizes if isinstance(sizes, Sequence) else [sizes]
    if not 1 <= len(listed) <= 3 or not all(hasattr(each, "__index__") for each in listed):
        raise TypeError(f"{name} is {sizes!r}: expected an integer, or a tuple of up to 3")
    x, y, z = [*map(operator.index, listed), 1, 1][:3]
    return x, y, z
