"""Finds and replaces local names in unparsed text, excluding strings, comments and types."""

from __future__ import annotations

from collections.abc import Mapping, Set
from typing import Final

from .instructions import parse_instructions
from .lexer import (
    LOCAL,
    NAME,
    canonicalize_name,
    canonicalize_value,
    compile_pattern,
    contains_text,
    find_matching_bracket_end,
    find_name_end,
    find_names,
    find_next_name,
    find_occurrences,
    mask_text,
    skip_whitespace,
    starts_with_at,
)
from .text_edits import Edits, apply_edits

BLOCK_ADDRESS: Final = compile_pattern(rf"blockaddress\s*\(\s*@({NAME})\s*,\s*({LOCAL})")
_NON_NAME_CHARACTER: Final = compile_pattern(r"[^-\w$.]")


def find_next_result(masked: str, offset: int) -> tuple[int, int, int]:
    """Return the start, the name's end and the `=`'s end of the first `%name =` from `offset`.

    All three are `len(masked)` if there is none.
    """
    while (equals := masked.find("=", offset)) >= 0:
        start = masked.rfind("%", offset, equals)
        offset = equals + 1
        if start >= 0:
            end: int = find_name_end(masked, start + 1)
            if end > start + 1 and skip_whitespace(masked, end) == equals:
                return start, end, offset
    return len(masked), len(masked), len(masked)


def find_definitions(text: str) -> list[str]:
    """Return the values that `text` defines, in order."""
    if "=" not in text:
        return []
    masked = mask_text(text)
    names = []
    start, end, after = find_next_result(masked, 0)
    while start < len(masked):
        names.append(canonicalize_value(text[start:end]))
        start, end, after = find_next_result(masked, after)
    return names


def find_references(text: str) -> list[str]:
    """Return every `%name` in `text`: definitions, uses, debug uses and named types."""
    return find_names("%", text, mask_text(text))


def find_block_addresses(text: str, masked: str) -> dict[str, list[tuple[str, int]]]:
    """Return for each function the block name and offset of each `blockaddress` in `text`."""
    addresses: dict[str, list[tuple[str, int]]] = {}
    for offset in find_occurrences(masked, "blockaddress"):
        if match := BLOCK_ADDRESS.match(masked, offset):
            function = canonicalize_name(text[match.start(1) : match.end(1)])
            block = canonicalize_name(text[match.start(2) + 1 : match.end(2)])
            addresses.setdefault(function, []).append((block, offset))
    return addresses


def has_debug_records(text: str) -> bool:
    """Return whether `text` may contain a debug record or a debug intrinsic call."""
    return ("#" in text and contains_text(text, "#dbg_")) or (
        "@" in text and contains_text(text, "llvm.dbg.")
    )


def strip_debug_uses(text: str) -> str:
    """Return `text` without the operands of debug records and debug intrinsics."""
    if not has_debug_records(text):
        return text
    spans = find_debug_operands(text, mask_text(text))
    return apply_edits(text, {start: (end, "()") for start, end in spans})


def mask_non_code(text: str) -> str:
    """Return `mask(text)` with the operands of debug records and intrinsics blanked as well."""
    masked = mask_text(text)
    if not has_debug_records(text):
        return masked
    spans = find_debug_operands(text, masked)
    return apply_edits(masked, {start: (end, " " * (end - start)) for start, end in spans})


def find_debug_uses(text: str) -> list[str]:
    """Return every `%name` in the operands of the debug records and intrinsics in `text`."""
    if not has_debug_records(text):
        return []
    masked = mask_text(text)
    spans = find_debug_operands(text, masked)
    return [name for a, b in spans for name in find_names("%", text[a:b], masked[a:b])]


def find_debug_operands(text: str, masked: str) -> list[tuple[int, int]]:
    """Return the span of the operand list of each debug record and intrinsic, in order."""
    starts = find_occurrences(masked, "#dbg_")
    # The mask hides a quoted name, which is how llvmlite.ir writes every name.
    for offset in find_occurrences(text, "llvm.dbg."):
        if starts_with_at(masked, offset - 1, "@") or starts_with_at(masked, offset - 2, '@"'):
            starts.append(offset)
    starts.sort()
    openings = [masked.find("(", start) for start in starts]
    return [
        (offset, find_matching_bracket_end(masked, offset + 1, "("))
        for offset in openings
        if offset >= 0
    ]


def rename_locals(text: str, mapping: Mapping[str, str], types: Set[str], function: str) -> str:
    """Apply `mapping` to the local names in a body of `function`.

    `types` contains the module's named types, which share the `%` sigil with values.
    """
    masked = mask_text(text)
    references = _find_reference_spans(mapping, text, masked)
    if not references:
        return text
    excluded = _find_non_value_offsets(text, masked, references, types, function)
    edits: Edits = {}
    for start, end, name in references:
        if start in excluded:
            continue
        new_value = mapping[name]
        # A sigil needs no space before it, but a constant that replaces it does.
        needs_space = new_value[0] != "%" and start > 0 and not text[start - 1].isspace()
        replacement = " " + new_value if needs_space else new_value
        # A number or a quote needs no space after it, but a name that replaces it does.
        is_self_delimiting = name[1].isdigit() or text[end - 1] == '"'
        if is_self_delimiting and not (
            new_value[1:].isdigit() or _NON_NAME_CHARACTER.match(text, end)
        ):
            replacement += " "
        edits[start] = end, replacement
    return apply_edits(text, edits)


def _find_reference_spans(
    names: Mapping[str, str], text: str, masked: str
) -> list[tuple[int, int, str]]:
    """Return the span and the name of each reference in `text` to one of `names`."""
    references = []
    start, end = find_next_name("%", masked, 0)
    while start < len(masked):
        if (name := canonicalize_value(text[start:end])) in names:
            references.append((start, end, name))
        start, end = find_next_name("%", masked, end)
    return references


def _find_non_value_offsets(
    text: str, masked: str, references: list[tuple[int, int, str]], types: Set[str], function: str
) -> set[int]:
    """Return the offsets of the `references` to a type or to a block outside `function`."""
    excluded: set[int] = set()
    if any(name in types for _, _, name in references):
        values = {
            i.offset + start for i in parse_instructions(text) for start, _ in i.find_local_spans()
        }
        excluded = {start for start, _, _ in references} - values
    if "blockaddress" in masked:
        for address in BLOCK_ADDRESS.finditer(masked):
            is_same_function = (
                canonicalize_name(text[address.start(1) : address.end(1)]) == function
            )
            (excluded.discard if is_same_function else excluded.add)(address.start(2))
    return excluded
