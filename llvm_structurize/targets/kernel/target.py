"""The base class of the targets of `build_kernel`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import NamedTuple

from ...ir import Module
from ...ir.prototypes import Prototype
from ...ir.types import Type
from ..codegen import CodegenPipeline, FileType
from .interface import Argument, Kernel

WORKGROUP_SPACE = 3
BODY = "@kernel.body"
"""The new name of the source function, whose own name goes to the entry point."""
OPTIMIZATION_PASSES = ("default<O2>",)
"""It inlines each `alwaysinline` function, after simplifying it. Inlining first takes longer."""

INLINE = "alwaysinline convergent nounwind"
"""The attributes of a generated function."""
ENTRY_ATTRIBUTES = 'convergent nounwind "no-builtins"'
"""The last keeps the optimizer from introducing calls of the C library."""


class Signature(NamedTuple):
    """What a target needs to write an entry point."""

    name: str
    prototype: Prototype
    """That of the source function, after retargeting."""
    arguments: list[Argument]
    """Without offsets and bindings."""
    alignments: list[int]
    """Of each argument."""
    workgroup_size: tuple[int, int, int]
    has_barrier: bool


class KernelTarget(ABC):
    """The steps of `build_kernel` that differ between targets."""

    codegen: CodegenPipeline

    @abstractmethod
    def is_native(self, module: Module) -> bool:
        """Return whether `module` was compiled for this target, and so needs no retargeting."""

    @abstractmethod
    def assign_address_spaces(self, text: str, has_foreign_numbers: bool) -> str:
        """Return `text` with its variables in the target's address spaces.

        With `has_foreign_numbers`, of the address spaces in `text` only 3 has the same meaning.
        """

    @abstractmethod
    def get_math_function(self, name: str, type_: Type) -> str:
        """Return the callee, with its `@`, that computes libm's inexact function `name`."""

    @abstractmethod
    def build(
        self, text: str, signature: Signature, libraries: list[str], filetype: FileType
    ) -> Kernel:
        """Compile `text`, which defines `BODY`, with the native `libraries`.

        It must define the functions in `builtins.PRIMITIVES`, and the entry point.
        """


def format_body_call(prototype: Prototype, values: Iterable[str]) -> str:
    """Return the call of `BODY` with `values`, which have the types of its parameters."""
    pairs = zip(prototype.parameters, values, strict=True)
    return f"call void {BODY}({', '.join(f'{each.type} {value}' for each, value in pairs)})"


def format_pointer_cast(value: str, address_space: int, type_: Type) -> str:
    """Return the instruction that converts the pointer `value` of `address_space` to `type_`."""
    opcode = "bitcast" if type_.address_space == address_space else "addrspacecast"
    return f"{opcode} ptr addrspace({address_space}) {value} to {type_}"


def format_dimension_function(name: str, values: Iterable[str], default: int, body: str) -> str:
    """Return the definition of `i32 name(i32 %dimension)`.

    It runs `body`, and returns the one of three `values` for the dimension, or else `default`.
    """
    x, y, z = values
    return f"""
define internal i32 {name}(i32 %dimension) {INLINE} {{
  {body}
  %is.x = icmp eq i32 %dimension, 0
  %is.y = icmp eq i32 %dimension, 1
  %is.z = icmp eq i32 %dimension, 2
  %z.or.default = select i1 %is.z, i32 {z}, i32 {default}
  %y.or.z = select i1 %is.y, i32 {y}, i32 %z.or.default
  %result = select i1 %is.x, i32 {x}, i32 %y.or.z
  ret i32 %result
}}
"""
