"""Keeps debug records correct where a pass changes what they describe.

Debug info never prevents a transform, so the code is the same without it. A variable whose record
would become incorrect is shown as optimized out instead.
"""

from __future__ import annotations

from collections.abc import Collection

from ..ir import Block, Function, Instruction
from ..ir.debug_records import find_debug_records, format_with_value, get_record_kind
from ..ir.names import find_debug_uses


def invalidate_debug_assignments(function: Function, block: Block) -> None:
    """Invalidate the value records and erase the label records of `block`, which is now
    speculated."""
    replacements: dict[Instruction, str] = {}
    for record in find_debug_records(block):
        kind = get_record_kind(record)
        if kind == "label":
            replacements[record] = ""
        elif kind.endswith(("value", "assign")):
            replacements[record] = format_with_value(record, function.module.undef_value)
    if replacements:
        block.replace(replacements)


def invalidate_debug_uses(function: Function, names: Collection[str]) -> None:
    """Replace each use of `names` in the debug records of `function` by an undef value."""
    if not function.module.has_debug_records:
        return
    undef_mapping = dict.fromkeys(names, function.module.undef_value)
    for block in function.blocks:
        if not undef_mapping.keys().isdisjoint(find_debug_uses(block.body)):
            records = find_debug_records(block)
            block.replace(
                {record: function.rename_locals(record.text, undef_mapping) for record in records}
            )
