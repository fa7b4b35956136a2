"""From a front end's function with pointer and scalar parameters to a `Kernel`.

link -> retarget -> built-in functions -> entry point -> LLVM's O2 -> the target's pipeline
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod

from ...api import Source, convert_to_text, parse_module
from ...binding.codegen import Limits
from ...binding.module_passes import link_modules
from ...ir import Module, StructurizeError, retarget
from ...ir.data_layout import DataLayout
from ...ir.prototypes import Parameter, Prototype, find_prototypes, format_global_name
from ...ir.symbols import internalize_function
from ...ir.text_edits import Edits, apply_edits
from ...ir.types import I1, VOID
from ...pipeline.driver import open_module
from ..codegen import FileType, emit_warning
from .builtins import define_builtins, has_barrier
from .interface import SCALAR_FORMATS, VULKAN, Argument, Kernel, expand_dimensions
from .target import BODY, WORKGROUP_SPACE, KernelTarget, Signature

__all__ = ["Argument", "Kernel", "build_kernel"]

DEFAULT_WORKGROUP_SIZE = 64
_MAX_WORKGROUP_SIZE = 1024
_MAX_LISTED_NAMES = 8


def build_kernel(
    ir: Source,
    name: str,
    *,
    target: str = VULKAN,
    workgroup_size: int | Sequence[int] | None = None,
    libraries: Sequence[Source] = (),
    merge_loops: bool = False,
    validate: bool = False,
    filetype: FileType = "obj",
    time_limit: float | None = None,
    memory_limit: int | None = None,
    on_message: Callable[[str], object] = emit_warning,
) -> Kernel:
    """Compile the function `name` of `ir` to a kernel, which each thread runs once.

    `ir` and each of `libraries` is anything that `structurize` takes, for any little-endian 64-bit
    target or for none. `target` is "vulkan", or an AMDGPU processor such as "gfx90a".
    `workgroup_size` has one to three dimensions, and defaults to the function's
    `reqd_work_group_size` or else to 64. `merge_loops` runs the pass `merge-loops` after the
    optimizer. With `filetype="asm"` the kernel's `binary` is assembly, which cannot be launched.
    The limits, in seconds and bytes, are for each run of LLVM. With `validate`, it is an error
    unless the structurizer's output is proved to refine its input. `on_message` receives warnings
    and any other output of LLVM.

    Raises `StructurizeError`.
    """
    if isinstance(libraries, str | bytes):
        raise TypeError("'libraries' takes a list of modules, not a single module")
    limits = Limits(time_limit, memory_limit)
    kernel_target = _create_target(target, limits, on_message, merge_loops, validate)
    module = open_module(convert_to_text(ir))
    native_libraries: list[str] = []
    other_libraries: list[Module] = []
    for library in [open_module(convert_to_text(each)) for each in libraries]:
        if kernel_target.is_native(library):
            native_libraries.append(library.text)
        else:
            other_libraries.append(library)
    has_triple = any(each.normalized_triple.name for each in [module, *other_libraries])
    is_foreign = not kernel_target.is_native(module) and has_triple
    text = _link(module.text, [each.text for each in other_libraries], name)
    text, arguments, alignments = _retarget(text, name, kernel_target, is_foreign)
    module = Module(text)
    prototype = find_prototypes(module)[BODY]
    size = _select_workgroup_size(workgroup_size, module, prototype)
    signature = Signature(name, prototype, arguments, alignments, size, has_barrier(module))
    text = _mark_for_inlining(module, target == VULKAN)
    if module.search.find_keyword("personality"):
        # Nothing unwinds on a GPU, since a function that would throw is a trap.
        text = kernel_target.codegen.optimize(text, ("lower_invoke", "simplify_cfg"))
        text = retarget.remove_personalities(text)
    text = define_builtins(text, kernel_target, size)
    return kernel_target.build(text, signature, native_libraries, filetype)


def _create_target(
    target: str,
    limits: Limits,
    on_message: Callable[[str], object],
    merge_loops: bool,
    validate: bool,
) -> KernelTarget:
    # Importing a target takes about as long as building a small kernel.
    if target == VULKAN:
        from .vulkan import VulkanTarget

        return VulkanTarget(limits, on_message, merge_loops, validate)
    if isinstance(target, str) and target.startswith("gfx"):
        from .amdgpu import AmdgpuTarget

        return AmdgpuTarget(target, limits, on_message, merge_loops, validate)
    raise StructurizeError(
        f"unknown target {target!r}: expected '{VULKAN}', or an AMDGPU processor such as 'gfx90a'"
    )


def _link(text: str, libraries: list[str], name: str) -> str:
    """Return the function `name`, and all that it references in `text` and `libraries`."""
    try:
        linked = link_modules(text, libraries, name)
    except StructurizeError:
        for each in [text, *libraries]:
            parse_module(each)  # If a module is invalid, this error has a location.
        raise
    linked, aliasees = retarget.resolve_aliases(linked)
    symbol = aliasees.get(format_global_name(name), format_global_name(name))
    prototype = find_prototypes(Module(linked)).get(symbol)
    if prototype is None or prototype.is_declaration:
        module = Module(text)
        names = [f"'{module.get_function_name(each)}'" for each in module.definitions]
        listed = ", ".join(names[:_MAX_LISTED_NAMES] + ["..."] * (len(names) > _MAX_LISTED_NAMES))
        raise StructurizeError(
            f"the module defines no function '{name}': it defines {listed or 'none'}"
        )
    return retarget.replace_globals(linked, {symbol: BODY})


def _retarget(
    text: str, name: str, target: KernelTarget, is_foreign: bool
) -> tuple[str, list[Argument], list[int]]:
    """Return `text` for `target`, and the arguments of `BODY` with their alignments."""
    module = Module(text)
    layout = retarget.read_source_layout(module)
    if layout.pointer_bits != 64 or not layout.is_little_endian:
        raise StructurizeError(
            f"IR for '{module.triple}' cannot be retargeted: expected a little-endian target with "
            "64-bit pointers, such as x86-64 or spir64"
        )
    prototype = find_prototypes(module)[BODY]
    if prototype.return_type != VOID or prototype.is_variadic:
        problem = "is variadic" if prototype.is_variadic else f"returns '{prototype.return_type}'"
        raise StructurizeError(
            f"the function '{name}' {problem}: a kernel has fixed parameters and returns void"
        )
    described = [_describe_parameter(name, each) for each in prototype.parameters]
    text = retarget.copy_byval_parameters(retarget.remove_target_details(text))
    if layout.has_aligned_i128:
        text = retarget.preserve_wide_integer_alignment(text)
    text = target.assign_address_spaces(text, is_foreign)
    return text, [each[0] for each in described], [each[1] for each in described]


def _describe_parameter(function_name: str, parameter: Parameter) -> tuple[Argument, int]:
    """Return the argument for `parameter`, without a location, and its alignment."""
    type_, layout = parameter.type, DataLayout()
    description = f"the parameter %{parameter.name} of '{function_name}'"
    if parameter.value_type:
        _, size, alignment, _ = layout.get_layout(parameter.value_type)
        return Argument(parameter.name, f"[{size} x i8]", size), max(alignment, parameter.alignment)
    if type_.kind == "pointer":
        if type_.address_space == WORKGROUP_SPACE:
            raise StructurizeError(
                f"{description} points to workgroup memory, whose size must be known: declare a "
                "variable of fixed size in its place"
            )
        return Argument(parameter.name, "ptr", layout.pointer_size), layout.pointer_size
    if type_.scalar.text not in SCALAR_FORMATS or (type_.kind == "vector" and type_.scalar == I1):
        raise StructurizeError(
            f"{description} has the type '{type_}': expected a pointer, a byval struct, or a "
            f"scalar or vector of {', '.join(SCALAR_FORMATS)}"
        )
    _, size, alignment, _ = layout.get_layout(type_)
    return Argument(parameter.name, type_.text, size), alignment


def _select_workgroup_size(
    requested: int | Sequence[int] | None, module: Module, prototype: Prototype
) -> tuple[int, int, int]:
    node = prototype.attachments.get("reqd_work_group_size")
    required = module.metadata.get_integers(node) if node else None
    if requested is None:
        requested = required or DEFAULT_WORKGROUP_SIZE
    size = expand_dimensions(requested, "workgroup_size")
    if min(size) < 1 or prod(size) > _MAX_WORKGROUP_SIZE:
        raise StructurizeError(
            f"workgroup_size is {requested}: expected 1 to {_MAX_WORKGROUP_SIZE} threads in all"
        )
    if required and size != tuple(required):
        raise StructurizeError(
            f"workgroup_size is {requested}, and the function requires {tuple(required)}"
        )
    return size


def _mark_for_inlining(module: Module, inlines_all: bool) -> str:
    """Return the text of `module` with all functions internal, and `BODY` to be inlined.

    A CPU's front end does not mark the callers of a barrier `convergent`, so all become so. The
    optimizer removes the attribute where it is not needed.
    """
    edits: Edits = {}
    for definition in module.definitions:
        is_inlined = inlines_all or f"@{module.get_function_name(definition)}" == BODY
        attributes = "convergent alwaysinline" if is_inlined else "convergent"
        edits |= internalize_function(module, definition, attributes)
    return apply_edits(module.text, edits)
