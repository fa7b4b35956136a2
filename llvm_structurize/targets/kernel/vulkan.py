"""Vulkan kernels, with the interface of clspv's.

Descriptor set 0 has a storage buffer for each pointer argument, in order, then the uniform block,
and then the buffer that records a trap.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from ...binding.codegen import Limits
from ...ir import Module, StructurizeError
from ...ir.data_layout import align_up
from ...ir.prototypes import format_global_name
from ...ir.retarget import replace_globals
from ...ir.symbols import find_global_variables
from ...ir.types import FLOAT, Type
from ..codegen import FileType
from ..spirv import SpirvCompiler, create_spirv_machine
from ..spirv.lowering.objects import BUFFER_SPACE, UNIFORM_SPACE, MemoryObject
from ..spirv.reflection import find_required_features, get_element_type
from ..undefined import DEFINE_SYMBOL, UndefinedSymbolError, find_undefined_symbols
from .builtins import INEXACT_INTRINSICS
from .interface import GRID_SIZE, MAX_THREAD_COUNT, VULKAN, Argument, Kernel
from .target import (
    ENTRY_ATTRIBUTES,
    INLINE,
    OPTIMIZATION_PASSES,
    WORKGROUP_SPACE,
    KernelTarget,
    Signature,
    format_body_call,
    format_dimension_function,
    format_pointer_cast,
)

_BUFFER_TYPE = 'target("spirv.VulkanBuffer", [0 x i32], 12, 1)'
_OPAQUE_BARRIER = "@kernel.opaque_barrier"
"""The barrier during optimization. The intrinsic is `nosync`, so the optimizer would move accesses
to workgroup variables across it."""
_BARRIER_INTRINSIC = "@llvm.spv.group.memory.barrier.with.group.sync"


class _Layout(NamedTuple):
    arguments: list[Argument]
    uniform_binding: int
    grid_offset: int

    @property
    def trap_binding(self) -> int:
        return self.uniform_binding + 1


class VulkanTarget(KernelTarget):
    def __init__(
        self, limits: Limits, on_message: Callable[[str], object], merge_loops: bool, validate: bool
    ) -> None:
        self._compiler = SpirvCompiler(
            create_spirv_machine(), limits, on_message, merge_loops=merge_loops, validate=validate
        )
        self.codegen = self._compiler.codegen
        self._math_functions: set[str] = set()
        """The callees from `get_math_function`, which the SPIR-V lowering implements."""

    def is_native(self, module: Module) -> bool:
        if module.normalized_triple.is_amdgcn:
            raise StructurizeError(
                f"IR for '{module.triple}' has 32-bit private pointers, and cannot be retargeted "
                "to Vulkan: compile the source for spir64 or x86-64"
            )
        return False

    def assign_address_spaces(self, text: str, has_foreign_numbers: bool) -> str:
        return text  # The lowering derives each pointer's storage class from its objects.

    def get_math_function(self, name: str, type_: Type) -> str:
        if name in INEXACT_INTRINSICS:
            return f"@llvm.{name}"
        self._math_functions.add(callee := f"@{name}f" if type_ == FLOAT else f"@{name}")
        return callee

    def build(
        self, text: str, signature: Signature, libraries: list[str], filetype: FileType
    ) -> Kernel:
        layout = _compute_layout(signature)
        text += _format_primitives(signature, layout) + _format_entry_point(signature, layout)
        module = Module(self.codegen.optimize(text, OPTIMIZATION_PASSES))
        if names := find_undefined_symbols(module, {_OPAQUE_BARRIER, *self._math_functions}):
            raise UndefinedSymbolError(names, DEFINE_SYMBOL)
        _check_variables(module)
        text = replace_globals(module.text, {_OPAQUE_BARRIER: _BARRIER_INTRINSIC})
        try:
            binary, accessed = self._compiler.compile_inlined(text, filetype)
        except StructurizeError as error:
            raise StructurizeError(error.message) from None  # Its location is not in the input.
        buffers: dict[int | None, MemoryObject] = {
            each.binding.number: each for each in accessed if each.binding
        }
        arguments = [
            replace(each, is_written=buffer.is_written, element_type=get_element_type(buffer))
            if (buffer := buffers.get(each.binding))
            else each
            for each in layout.arguments
        ]
        return Kernel(
            binary,
            signature.name,
            VULKAN,
            signature.workgroup_size,
            tuple(arguments),
            signature.has_barrier,
            find_required_features(binary, filetype),
            layout.uniform_binding,
            layout.grid_offset,
            layout.trap_binding if layout.trap_binding in buffers else None,
        )


def _compute_layout(signature: Signature) -> _Layout:
    arguments, buffer_count, end = [], 0, 0
    for argument, alignment in zip(signature.arguments, signature.alignments, strict=True):
        if argument.type == "ptr":
            arguments.append(replace(argument, size=0, binding=buffer_count))
            buffer_count += 1
        else:
            offset = align_up(end, alignment)
            arguments.append(replace(argument, offset=offset))
            end = offset + argument.size
    return _Layout(arguments, buffer_count, align_up(end, 4))


def _check_variables(module: Module) -> None:
    """Reject a variable that all threads share. In SPIR-V, each thread would have a copy."""
    for name, variable in find_global_variables(module).items():
        if variable.address_space != WORKGROUP_SPACE and not variable.is_constant:
            raise StructurizeError(
                f"the global variable {name} is writable, which Vulkan does not support: pass a "
                f"pointer to it as an argument, or move it to address space {WORKGROUP_SPACE} for "
                "workgroup memory"
            )


def _format_resource(binding: int, name: str, handle_type: str, address_space: int) -> str:
    """Return the definition of `@kernel.resource.BINDING`, which returns the resource's address."""
    data = name.encode() + b"\0"
    escaped = "".join(f"\\{byte:02X}" for byte in data)
    return f"""
@kernel.name.{binding} = private constant [{len(data)} x i8] c"{escaped}"
define internal ptr addrspace({address_space}) @kernel.resource.{binding}() {INLINE} {{
  %handle = call {handle_type} @llvm.spv.resource.handlefrombinding(
      i32 0, i32 {binding}, i32 1, i32 0, ptr @kernel.name.{binding})
  %start = call ptr addrspace({address_space}) @llvm.spv.resource.getpointer(
      {handle_type} %handle, i32 0)
  ret ptr addrspace({address_space}) %start
}}
"""


def _format_uniform_address(result: str, layout: _Layout, offset: int | None) -> str:
    """Return instructions that define `result` as the address of `offset` in the uniform block."""
    pointer = f"ptr addrspace({UNIFORM_SPACE})"
    return (
        f"{result}.block = call {pointer} @kernel.resource.{layout.uniform_binding}()\n"
        f"  {result} = getelementptr inbounds i8, {pointer} {result}.block, i32 {offset}\n  "
    )


def _format_grid_load(result: str, layout: _Layout, index: int, value_range: range) -> str:
    """Return instructions that define `result` as word `index` of the grid."""
    return (
        f"{_format_uniform_address(f'{result}.address', layout, layout.grid_offset + 4 * index)}"
        f"{result} = load i32, ptr addrspace({UNIFORM_SPACE}) {result}.address, align 4, "
        f"!range !{{i32 {value_range.start}, i32 {value_range.stop}}}, !invariant.load !{{}}\n  "
    )


def _format_primitives(signature: Signature, layout: _Layout) -> str:
    """Return the definitions of the resources, and of `builtins.PRIMITIVES`."""
    words = ", ".join(["i32"] * ((layout.grid_offset + GRID_SIZE) // 4))
    block_type = f'target("spirv.VulkanBuffer", {{ {words} }}, 2, 0)'
    definitions = [
        _format_resource(each.binding, each.name, _BUFFER_TYPE, BUFFER_SPACE)
        for each in layout.arguments
        if each.binding is not None
    ]
    definitions += [
        _format_resource(layout.uniform_binding, "arguments", block_type, UNIFORM_SPACE),
        _format_resource(layout.trap_binding, "trap", _BUFFER_TYPE, BUFFER_SPACE),
    ]
    bodies: dict[str, str] = defaultdict(str)
    for index, (axis, size) in enumerate(zip("xyz", signature.workgroup_size, strict=True)):
        group_range = range(MAX_THREAD_COUNT // size + 1)
        bodies["local_id"] += (
            f"%{axis} = call range(i32 0, {size}) i32 @llvm.spv.thread.id.in.group(i32 {index})\n  "
        )
        bodies["group_id"] += (
            f"{_format_grid_load(f'%first.{axis}', layout, 3 + index, group_range)}"
            f"%dispatched.{axis} = call i32 @llvm.spv.group.id(i32 {index})\n"
            f"  %sum.{axis} = add i32 %first.{axis}, %dispatched.{axis}\n"
            # The mask changes no value, and tells the optimizer that an id is not negative.
            f"  %{axis} = and i32 %sum.{axis}, {2 ** (group_range[-1]).bit_length() - 1}\n  "
        )
        bodies["global_size"] += _format_grid_load(
            f"%{axis}", layout, index, range(1, MAX_THREAD_COUNT + 1)
        )
    definitions += [
        format_dimension_function(f"@kernel.{name}", ["%x", "%y", "%z"], int("size" in name), body)
        for name, body in bodies.items()
    ]
    return f"""{"".join(definitions)}
declare void {_OPAQUE_BARRIER}() convergent nounwind willreturn
define internal void @kernel.barrier(i1 %is.global) {INLINE} {{
  br i1 %is.global, label %global, label %local
global:
  fence syncscope("workgroup") acq_rel
  call void {_OPAQUE_BARRIER}()
  fence syncscope("workgroup") acq_rel
  ret void
local:
  call void {_OPAQUE_BARRIER}()
  ret void
}}
define internal void @kernel.trap() {INLINE} {{
  %flag = call ptr addrspace({BUFFER_SPACE}) @kernel.resource.{layout.trap_binding}()
  store volatile i32 1, ptr addrspace({BUFFER_SPACE}) %flag, align 4
  call void @llvm.trap()
  unreachable
}}
"""


def _format_entry_point(signature: Signature, layout: _Layout) -> str:
    """Return the entry point. Unless the kernel has a barrier, it skips the excess threads."""
    guard, condition = "", "true"
    for index, size in enumerate(signature.workgroup_size):
        if size > 1 and not signature.has_barrier:
            guard += f"""
  %group{index} = call i32 @kernel.group_id(i32 {index})
  %local{index} = call i32 @kernel.local_id(i32 {index})
  %count{index} = call i32 @kernel.global_size(i32 {index})
  %first{index} = mul nuw i32 %group{index}, {size}
  %id{index} = add nuw i32 %first{index}, %local{index}
  %is.below{index} = icmp ult i32 %id{index}, %count{index}
  %is.active{index} = and i1 {condition}, %is.below{index}"""
            condition = f"%is.active{index}"
    loads, values = "", [f"%argument{index}" for index in range(len(layout.arguments))]
    triples = zip(layout.arguments, signature.prototype.parameters, values, strict=True)
    for argument, parameter, value in triples:
        address = f"{value}.address"
        if argument.binding is not None:
            loads += (
                f"{address} = call ptr addrspace({BUFFER_SPACE}) "
                f"@kernel.resource.{argument.binding}()\n"
                f"  {value} = {format_pointer_cast(address, BUFFER_SPACE, parameter.type)}\n  "
            )
            continue
        loads += _format_uniform_address(address, layout, argument.offset)
        if parameter.type.kind == "pointer":
            loads += f"{value} = {format_pointer_cast(address, UNIFORM_SPACE, parameter.type)}\n  "
        else:
            loads += (
                f"{value} = load {parameter.type}, ptr addrspace({UNIFORM_SPACE}) {address}\n  "
            )
    thread_counts = ",".join(map(str, signature.workgroup_size))
    return f"""
define void {format_global_name(signature.name)}() {ENTRY_ATTRIBUTES}
    "hlsl.shader"="compute" "hlsl.numthreads"="{thread_counts}" {{{guard}
  br i1 {condition}, label %active, label %exit
active:
  {loads}{format_body_call(signature.prototype, values)}
  br label %exit
exit:
  ret void
}}
"""
