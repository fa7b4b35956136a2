"""AMDGPU kernels. Each argument is in the kernel argument segment, at its natural alignment."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from ...binding.codegen import Limits, Machine
from ...binding.module_passes import link_modules
from ...ir import Module
from ...ir.data_layout import DataLayout, align_up
from ...ir.prototypes import format_global_name
from ...ir.retarget import erase_address_spaces, move_allocas, move_globals, remove_initializers
from ...ir.symbols import find_global_variables
from ...ir.types import FLOAT, Type
from ..amdgpu import DEFAULT_TRIPLE, amdgpu_split, select_pipelines, structurize_best
from ..amdgpu.code_object import check_symbols, link_code_object, link_device_libraries
from ..codegen import FileType
from .interface import Kernel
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

_GLOBAL_SPACE, _CONSTANT_SPACE, _PRIVATE_SPACE = 1, 4, 5
_GRID_SIZE_OFFSET = 12
"""Of `grid_size_x` in HSA's dispatch packet."""
_NATIVE_FLOAT_FUNCTIONS = ("exp", "exp2", "exp10", "log", "log2", "log10")
"""The back end expands these accurately for `float`. The others need the device libraries."""


class AmdgpuTarget(KernelTarget):
    def __init__(
        self,
        cpu: str,
        limits: Limits,
        on_message: Callable[[str], object],
        merge_loops: bool,
        validate: bool,
    ) -> None:
        self.codegen = amdgpu_split(
            Machine(DEFAULT_TRIPLE, cpu),
            limits,
            on_message,
            merge_loops=merge_loops,
            validate=validate,
        )

    def is_native(self, module: Module) -> bool:
        return module.normalized_triple.is_amdgcn

    def assign_address_spaces(self, text: str, has_foreign_numbers: bool) -> str:
        """Foreign pointers all become flat, and so keep their 64 bits. The back end infers the
        address spaces again."""
        address_spaces = {}
        for name, variable in find_global_variables(Module(text)).items():
            if (has_foreign_numbers or not variable.address_space) and not name.startswith(
                "@llvm."
            ):
                is_workgroup = variable.address_space == WORKGROUP_SPACE
                address_spaces[name] = WORKGROUP_SPACE if is_workgroup else _GLOBAL_SPACE
        if has_foreign_numbers:
            text = erase_address_spaces(text)
        return move_allocas(move_globals(text, address_spaces), _PRIVATE_SPACE)

    def get_math_function(self, name: str, type_: Type) -> str:
        if type_ == FLOAT and name in _NATIVE_FLOAT_FUNCTIONS:
            return f"@llvm.{name}"
        return f"@__ocml_{'pown' if name == 'powi' else name}_f{type_.bits}"

    def build(
        self, text: str, signature: Signature, libraries: list[str], filetype: FileType
    ) -> Kernel:
        text, initialization = _extract_workgroup_initializers(text)
        text += _format_primitives(signature) + _format_entry_point(signature, initialization)
        codegen = self.codegen
        text = codegen.optimize(text, ("always_inliner", "global_dead_code_eliminate"))
        if libraries:
            text = link_modules(text, libraries, signature.name)
        text = link_device_libraries(text, codegen.machine, signature.name)
        text = codegen.optimize(text, OPTIMIZATION_PASSES)
        check_symbols(text)
        flow = structurize_best(codegen, codegen.first_half(text), select_pipelines())
        output = codegen.second_half(flow, filetype)
        arguments, end = [], 0
        for argument, alignment in zip(signature.arguments, signature.alignments, strict=True):
            offset = align_up(end, alignment)
            arguments.append(replace(argument, offset=offset, is_written=argument.type == "ptr"))
            end = offset + argument.size
        return Kernel(
            link_code_object(output) if filetype == "obj" else output,
            signature.name,
            codegen.machine.cpu,
            signature.workgroup_size,
            tuple(arguments),
            signature.has_barrier,
        )


def _extract_workgroup_initializers(text: str) -> tuple[str, str]:
    """Move the initializer of each workgroup variable, which AMDGPU cannot load, to a constant.

    Return the new text, and the instructions that copy the constants.
    """
    text, variables = remove_initializers(text, WORKGROUP_SPACE)
    calls = ""
    for index, variable in enumerate(variables):
        constant = f"addrspace({_CONSTANT_SPACE}) @kernel.initializer.{index}"
        text += (
            f"@kernel.initializer.{index} = private addrspace({_CONSTANT_SPACE}) constant "
            f"{variable.type} {variable.initializer}\n"
        )
        calls += (
            f"call void @kernel.initialize(ptr addrspace({WORKGROUP_SPACE}) {variable.name}, "
            f"ptr {constant}, i32 {DataLayout().get_layout(variable.type).size})\n  "
        )
    return text, calls and f"{calls}call void @kernel.barrier(i1 false)\n  "


def _format_primitives(signature: Signature) -> str:
    """Return the definitions of `builtins.PRIMITIVES`, and of `@kernel.initialize`."""
    constant, workgroup = f"ptr addrspace({_CONSTANT_SPACE})", f"ptr addrspace({WORKGROUP_SPACE})"
    local_ids = group_ids = ""
    sizes = f"%packet = call {constant} @llvm.amdgcn.dispatch.ptr()\n  "
    for index, (axis, size) in enumerate(zip("xyz", signature.workgroup_size, strict=True)):
        local_ids += (
            f"%{axis} = call range(i32 0, {size}) i32 @llvm.amdgcn.workitem.id.{axis}()\n  "
        )
        group_ids += f"%{axis} = call i32 @llvm.amdgcn.workgroup.id.{axis}()\n  "
        sizes += (
            f"%{axis}.address = getelementptr inbounds i8, {constant} %packet, "
            f"i64 {_GRID_SIZE_OFFSET + 4 * index}\n"
            f"  %{axis} = load i32, {constant} %{axis}.address, align 4, !invariant.load !{{}}\n  "
        )
    values = ["%x", "%y", "%z"]
    width, height, depth = signature.workgroup_size
    return f"""
{format_dimension_function("@kernel.local_id", values, 0, local_ids)}
{format_dimension_function("@kernel.group_id", values, 0, group_ids)}
{format_dimension_function("@kernel.global_size", values, 1, sizes)}
define internal void @kernel.barrier(i1 %is.global) {INLINE} {{
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  ret void
}}
define internal void @kernel.trap() {INLINE} {{
  call void @llvm.trap()
  unreachable
}}
define internal void @kernel.initialize({workgroup} %to, {constant} %from, i32 %size) {INLINE} {{
entry:
  %x = call i32 @kernel.local_id(i32 0)
  %y = call i32 @kernel.local_id(i32 1)
  %z = call i32 @kernel.local_id(i32 2)
  %row = mul i32 %y, {width}
  %plane = mul i32 %z, {width * height}
  %row.start = add i32 %row, %plane
  %first = add i32 %row.start, %x
  br label %test
test:
  %offset = phi i32 [ %first, %entry ], [ %next, %copy ]
  %is.inside = icmp ult i32 %offset, %size
  br i1 %is.inside, label %copy, label %exit
copy:
  %source = getelementptr inbounds i8, {constant} %from, i32 %offset
  %destination = getelementptr inbounds i8, {workgroup} %to, i32 %offset
  %byte = load i8, {constant} %source
  store i8 %byte, {workgroup} %destination
  %next = add i32 %offset, {width * height * depth}
  br label %test
exit:
  ret void
}}
"""


def _format_entry_point(signature: Signature, initialization: str) -> str:
    """Return the entry point, which runs `initialization` first."""
    parameters, casts, values = [], "", []
    for index, parameter in enumerate(signature.prototype.parameters):
        value, type_text = f"%argument{index}", parameter.type.text
        values.append(value)
        if parameter.type.kind == "pointer":
            value_type = signature.arguments[index].type
            space = _GLOBAL_SPACE if value_type == "ptr" else _CONSTANT_SPACE
            type_text = f"ptr addrspace({space})"
            if value_type != "ptr":
                type_text += f" byref({value_type}) align {signature.alignments[index]}"
            casts += f"{value}.cast = {format_pointer_cast(value, space, parameter.type)}\n  "
            values[-1] += ".cast"
        parameters.append(f"{type_text} {value}")
    width, height, depth = signature.workgroup_size
    size = width * height * depth
    return f"""
define amdgpu_kernel void {format_global_name(signature.name)}({", ".join(parameters)})
    {ENTRY_ATTRIBUTES} "amdgpu-flat-work-group-size"="{size},{size}"
    !reqd_work_group_size !{{i32 {width}, i32 {height}, i32 {depth}}} {{
  {initialization}{casts}{format_body_call(signature.prototype, values)}
  ret void
}}
"""
