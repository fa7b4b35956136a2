"""Rewrites of call instructions, `callbr` and inline assembly, which preserve all other text."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from .cfg import Block, Edge, Opaque
from .instructions import Instruction
from .lexer import LOCAL, NAME, compile_pattern, find_bracket_end, find_keyword_offsets, mask_text
from .text_edits import apply_edits

_DIRECT_CALLEE: Final = compile_pattern(rf"@{NAME}\s*\(")
_TAIL_MARKER: Final = compile_pattern(rf"(?:{LOCAL}\s*=\s*)?((?:must|no)?tail\s+)")
_ASM_TEMPLATE: Final = compile_pattern(r'asm[a-z\s]*"(_*)"\s*,')
_CALLBR_SUCCESSORS: Final = compile_pattern(rf"\s*\bto\s+label\s*{LOCAL}\s*\[[^\]]*\]")
_FIRST_ATTACHMENT: Final = compile_pattern(r",\s*![-\w$.]+\s*!|$")


def format_with_callee(call: Instruction, callee: str, arguments: list[str]) -> str:
    """Return the direct `call` with another `callee` and `arguments`, such as `["i1 %x"]`."""
    masked = mask_text(call.text)
    match = _DIRECT_CALLEE.search(masked)
    assert match, call.text
    end = find_bracket_end(masked, match.end() - 1)
    return apply_edits(call.text, {match.start(): (end, f"{callee}({', '.join(arguments)})")})


def format_without_tail_marker(call: Instruction) -> str:
    """Return the text of `call` without its `tail`, `musttail` or `notail`."""
    match = _TAIL_MARKER.match(mask_text(call.text))
    return apply_edits(call.text, {match.start(1): (match.end(1), "")}) if match else call.text


def format_without_noundef(call: Instruction) -> str:
    """Return the text of `call` without `noundef`, under which poison is undefined behavior."""
    offsets = find_keyword_offsets(mask_text(call.text), "noundef")
    return apply_edits(call.text, {offset: (offset + len("noundef"), "") for offset in offsets})


def get_asm_template(call: Instruction) -> str | None:
    """Return the assembly code of `call`, with its escapes, or None if it calls a function."""
    spans = _find_asm_templates(call.text)
    return call.text[spans[0][0] : spans[0][1]] if spans else None


def rewrite_asm_templates(text: str, rewrite: Callable[[str], str]) -> str:
    """Return the module `text` with `rewrite` applied to the code of each inline assembly call."""
    spans = _find_asm_templates(text)
    return apply_edits(text, {start: (end, rewrite(text[start:end])) for start, end in spans})


def _find_asm_templates(text: str) -> list[tuple[int, int]]:
    if "asm" not in text:
        return []
    masked = mask_text(text)
    matches = [
        _ASM_TEMPLATE.match(masked, offset) for offset in find_keyword_offsets(masked, "asm")
    ]
    return [match.span(1) for match in matches if match]


def format_callbr_as_call(callbr: Instruction) -> str:
    """Return the `call` that has the result, the operands and the metadata of `callbr`."""
    masked = mask_text(callbr.text)
    opcode, successors = (
        find_keyword_offsets(masked, "callbr")[0],
        _CALLBR_SUCCESSORS.search(masked),
    )
    assert successors, callbr.text
    edits = {opcode: (opcode + len("callbr"), "call"), successors.start(): (successors.end(), "")}
    return apply_edits(callbr.text, edits)


def convert_call_to_callbr(block: Block, call: Instruction, successors: list[Block]) -> None:
    """Replace `call`, the rest of `block` and its terminator by an equivalent `callbr`.

    `successors` have no parameters, and the first is the default destination.
    """
    masked = mask_text(call.text)
    opcode, attachment = find_keyword_offsets(masked, "call")[0], _FIRST_ATTACHMENT.search(masked)
    assert attachment
    labels = [f"label %{successor.name}" for successor in successors]
    edits = {
        opcode: (opcode + len("call"), "callbr"),
        attachment.start(): (attachment.start(), f" to {labels[0]} [{', '.join(labels[1:])}]"),
    }
    block.truncate(call)
    edges = [Edge(successor) for successor in successors]
    block.terminator = Opaque("callbr", apply_edits(call.text, edits), edges)
    if block.source:
        block.source.key = None  # The printer must not compare it with the parsed terminator.
