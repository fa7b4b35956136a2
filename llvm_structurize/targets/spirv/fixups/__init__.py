"""Fixes the output of LLVM's back end that Vulkan, naga or Tint rejects or miscompiles."""

from __future__ import annotations

from collections import Counter

from .constants import compute_nonfinite_constants, define_undefined_elements
from .copies import copy_distant_operands, remove_handle_copies
from .declarations import (
    mark_read_only_buffers,
    remove_parameter_attributes,
    require_16_bit_storage,
    require_image_formats,
)
from .encoding import get_binary_bound, read_assembly, read_binary, write_assembly, write_binary
from .grammar import ANNOTATIONS, CAPABILITIES, STORAGE_CLASSES
from .loops import spill_values_for_continue_constructs
from .memory import (
    remove_alignments,
    replace_placeholders,
    set_barrier_semantics,
)
from .module import SpirvModule
from .signedness import cast_signed_operations, retype_signed_atomics

_REMOVABLE = (
    "OpTypeInt",
    "OpTypeVector",
    "OpTypeArray",
    "OpTypePointer",
    "OpUndef",
    "OpConstant",
    "OpConstantComposite",
    "OpConstantNull",
    "OpCopyObject",
)


def remove_unused(module: SpirvModule) -> None:
    """Remove unused locals, copies, constants and types, and the capabilities of those types.

    LLVM leaves each resource's name behind as an array of bytes. That needs `Int8`, which naga
    lacks and a Vulkan device need not have. A definition precedes its uses, so one pass from the
    end is enough.
    """
    use_counts = Counter([id_ for each in module.declarations + module.code for id_ in each.ids])
    removed = set()
    for each in reversed(module.declarations + module.code):
        is_local = each.name == "OpVariable" and each.operands[2] == STORAGE_CLASSES["Function"]
        if (is_local or each.name in _REMOVABLE) and each.result and use_counts[each.result] == 1:
            removed.add(each.result)
            use_counts.subtract(each.ids)
    module.declarations = [each for each in module.declarations if each.result not in removed]
    module.code = [each for each in module.code if each.result not in removed]
    widths = {each.operands[1] for each in module.declarations if each.name == "OpTypeInt"}
    unused = [(CAPABILITIES[f"Int{bits}"],) for bits in (8, 16, 64) if bits not in widths]
    module.preamble = [
        each
        for each in module.preamble
        if not (each.name in ANNOTATIONS and each.operands[0] in removed)
        and not (each.name == "OpCapability" and each.operands in unused)
    ]


_FIXUPS = (
    remove_handle_copies,
    remove_alignments,
    set_barrier_semantics,
    replace_placeholders,
    remove_parameter_attributes,
    mark_read_only_buffers,
    require_16_bit_storage,
    require_image_formats,
    define_undefined_elements,
    compute_nonfinite_constants,
    retype_signed_atomics,
    cast_signed_operations,
    copy_distant_operands,
    spill_values_for_continue_constructs,
    remove_unused,
)


def apply_fixups(output: bytes, filetype: str) -> bytes:
    """Return the fixed module for `output`, which is assembly if `filetype` is "asm"."""
    if filetype == "asm":
        instructions = read_assembly(output)
        bound = 1 + max([id_ for each in instructions for id_ in each.ids], default=0)
    else:
        instructions, bound = read_binary(output), get_binary_bound(output)
    module = SpirvModule(instructions, bound)
    for fixup in _FIXUPS:
        fixup(module)
    if filetype == "asm":
        return write_assembly(module.instructions)
    return write_binary(module.instructions, output, module.bound)
