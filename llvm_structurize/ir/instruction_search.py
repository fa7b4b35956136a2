"""Queries on the text of a block that parse only the instructions they return.

Each query is a fast path: its result equals what `instructions.split` gives for the same text, in
any layout. `Block` has a method for most of them. The text must name every result, as the parser
ensures. Every query is linear in the length of the text.
"""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Final

from .instructions import (
    Instruction,
    find_instruction_end,
    is_constant_expression,
    parse_instructions,
)
from .lexer import (
    LOCAL,
    WORD_END,
    canonicalize_value,
    compile_pattern,
    is_token,
    mask_text,
    skip_whitespace,
)
from .names import find_next_result, has_debug_records, mask_non_code

_BOUNDARY_WORDS: Final = ("=", "store", "fence", "call", "#dbg_", "uselistorder")
"""The `=` after a result, or a part of an instruction or debug record that may have no result."""
_BOUNDARY: Final = compile_pattern("|".join([re.escape(word) for word in _BOUNDARY_WORDS]))
_RESULT: Final = compile_pattern(rf"{LOCAL}\s*=")
_RMW_OPERATIONS: Final = frozenset(["add", "sub", "and", "or", "xor", "fadd", "fsub"])
"""The opcodes that are also operations of `atomicrmw`."""
_DIRECT_CALL: Final = compile_pattern(
    r"call[\w <>]*(?:\([\w ,.-]*\)[\w <>]*)?@([a-zA-Z_][\w$.]*)\("
)
"""A call as LLVM prints it, with at most one `range(...)` or list of parameter types."""


@lru_cache(maxsize=128)
def _compile_keywords(keywords: tuple[str, ...], operand_type: str) -> re.Pattern[str]:
    """Compile a regex for `keywords` that skips opcodes followed by another operand type."""
    source = f"(?:{'|'.join(keywords)}){WORD_END}"
    if operand_type:
        other_type = rf"(?!{re.escape(operand_type)} )(?:i\d+|half|float|double) [-%\d]"
        source += rf"(?!(?: (?:nuw|nsw|disjoint))* (?:i1 %[\w.]+, )?{other_type})"
    return compile_pattern(source)


def _find_keywords(
    masked: str, keywords: tuple[str, ...], operand_type: str = ""
) -> list[re.Match[str]]:
    matches = _compile_keywords(keywords, operand_type).finditer(masked)
    return [match for match in matches if is_token(masked, match.start(), match.end())]


def count_keywords(text: str, keywords: tuple[str, ...]) -> int:
    """Count the tokens of `text` that are in `keywords`. Names, strings and comments have none."""
    for keyword in keywords:
        if keyword in text:
            return len(_find_keywords(mask_text(text), keywords))
    return 0


def may_have_i1_operand(text: str) -> bool:
    """Return False if `text` has no scalar type that is written `i1`."""
    offset = text.find("i1")
    while 0 <= offset < len(text) - 2 and text[offset + 2] in "0123456789>":
        offset = text.find("i1", offset + 2)
    return offset >= 0


def find_instructions(
    text: str, opcodes: tuple[str, ...], operand_type: str = ""
) -> list[Instruction]:
    """Return the instructions of `text` whose opcode is in `opcodes`, in order.

    If `operand_type` is given, return only those that have operands, all of that type.
    """
    if operand_type not in text:
        return []
    masked = mask_text(text)
    instructions = []
    previous_end = 0
    for match in _find_keywords(masked, opcodes, operand_type):
        if match.start() < previous_end:
            continue
        if match[0] in _RMW_OPERATIONS and "atomicrmw" in masked[previous_end : match.start()]:
            instructions = [each for each in parse_instructions(text) if each.opcode in opcodes]
            break
        if not is_constant_expression(masked, match.end()):
            start = _find_start(masked, previous_end, match.start())
            previous_end = _find_end(masked, start, match.end())
            instructions.append(Instruction(text[start:previous_end], start))
    if not operand_type:
        return instructions
    return [each for each in instructions if each.has_operand_type(operand_type)]


def _find_start(masked: str, limit: int, opcode_start: int) -> int:
    """Return the start, not before `limit`, of the instruction with an opcode at `opcode_start`."""
    start = opcode_start
    before = masked[limit:start].rstrip()
    if before.endswith("tail"):
        for marker in ("musttail", "notail", "tail"):
            marker_start = limit + len(before) - len(marker)
            if before.endswith(marker) and is_token(masked, marker_start, limit + len(before)):
                start, before = marker_start, before[: -len(marker)].rstrip()
                break
    return limit + before.rindex("%") if before.endswith("=") else start


def _find_end(masked: str, start: int, opcode_end: int) -> int:
    """Return the end of the instruction at `start`, whose opcode ends at `opcode_end`.

    It extends to the next result, unless an instruction without a result comes first.
    """
    if boundary := _BOUNDARY.search(masked, opcode_end):
        next_start = masked.rfind("%", opcode_end, boundary.start())
        if boundary[0] != "=" or not _RESULT.match(masked, max(next_start, opcode_end)):
            return find_instruction_end(masked, start)
    else:
        next_start = len(masked)
    return start + len(masked[start:next_start].rstrip())


def find_definition_spans(text: str) -> dict[str, tuple[int, int]]:
    """Map each result in `text` to the span from its name to the next result's name."""
    masked = mask_text(text)
    spans = {}
    start, name_end, after_equals = find_next_result(masked, 0)
    while start < len(masked):
        next_start, next_name_end, after_equals = find_next_result(masked, after_equals)
        spans[canonicalize_value(text[start:name_end])] = start, next_start
        start, name_end = next_start, next_name_end
    return spans


def find_last_definition(text: str) -> Instruction | None:
    """Return the last instruction of `text` with a result, or None if another `=` follows it."""
    masked = mask_text(text)
    equals = masked.rfind("=")
    result = _RESULT.match(masked, max(masked.rfind("%", 0, equals), 0))
    if not result or result.end() != equals + 1:
        return None
    return parse_definition(text, result.start(), len(text))


def parse_definition(text: str, start: int, limit: int) -> Instruction:
    """Return the instruction in a span that `find_definition_spans` returned for `text`."""
    masked = mask_text(text[start:limit])
    opcode_end = skip_whitespace(masked, masked.index("=") + 1) + 1
    length = len(masked.rstrip())
    operands = masked[opcode_end:]
    # Most spans have one instruction, and substring searches show that faster than the regex.
    for word in _BOUNDARY_WORDS:
        if word in operands:
            length = _find_end(masked, 0, opcode_end)
            break
    return Instruction(text[start : start + length], start)


def find_callees(text: str) -> list[str | None]:
    """Return `Instruction.callee_name` for each call in `text`, in order."""
    if "(" not in text:
        return []
    masked = mask_text(text)
    names: list[str | None] = []
    for keyword in _find_keywords(masked, ("call",)):
        direct_call = _DIRECT_CALL.match(masked, keyword.start())
        if not direct_call:
            return [call.callee_name for call in find_instructions(text, ("call",))]
        names.append(direct_call[1])
    return names


def has_code(text: str) -> bool:
    """Return whether `text` has an instruction other than a debug record or a debug intrinsic."""
    if text.isspace():
        return False
    masked = mask_text(text)
    if "=" in masked or (not has_debug_records(text) and masked.strip()):
        return True
    return not all(instruction.is_debug for instruction in parse_instructions(text))


def find_literals(text: str, min_digits: int) -> set[str]:
    """Return the floating-point literals of `text`, and its integers of `min_digits` or more.

    Operands of debug records and fields of inline metadata are excluded.
    """
    literal = compile_pattern(
        r"(?<![-\w$.%@!#])(?<!: )"
        rf"(?:f?0x[0-9A-F]+|-?\d+\.\d+(?:e[-+]\d+)?|-?\d{{{min_digits},}}|[-+](?:inf|qnan))"
    )
    return set(literal.findall(mask_non_code(text)))
