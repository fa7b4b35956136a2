"""Debug records, and the `llvm.dbg.*` calls that are their older syntax."""

from __future__ import annotations

from .cfg import Block
from .instructions import Instruction
from .lexer import find_item_end, find_type_end, mask_text
from .names import has_debug_records
from .text_edits import apply_edits


def find_debug_records(block: Block) -> list[Instruction]:
    """Return the debug records of `block`, in either syntax."""
    if not has_debug_records(block.body):
        return []
    return [each for each in block.iterate_body() if each.is_debug]


def get_record_kind(record: Instruction) -> str:
    """Return the kind of `record`: "value" for both `#dbg_value` and `@llvm.dbg.value`."""
    if record.opcode == "call":
        return record.callee.removeprefix("@llvm.dbg.")
    return record.opcode.removeprefix("#dbg_")


def format_with_value(record: Instruction, value: str) -> str:
    """Return the text of `record` with `value` as its first operand.

    If that operand is a `!DIArgList`, `value` replaces each of its elements.
    """
    masked = mask_text(record.text)
    start = masked.index("(") + 1
    first_operand = masked[start : find_item_end(masked, start, len(masked))]
    if "metadata" in first_operand:
        start = masked.index("metadata") + len("metadata")
    is_list = "!DIArgList" in first_operand
    if is_list:
        start = masked.index("(", start) + 1
    edits: dict[int, tuple[int, str]] = {}
    while True:
        end = find_item_end(masked, start, len(masked))
        if masked[start:end].strip()[:1] not in ("", "!"):
            edits[find_type_end(masked, start)] = end, f" {value}"
        if not is_list or masked[end] != ",":
            return apply_edits(record.text, edits)
        start = end + 1
