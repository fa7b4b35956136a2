"""Conversion of LLVM's diagnostics about the input into errors with a source location."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right

from ..ir import Definition, Module, StructurizeError
from ..ir.text_search import (
    find_global_offsets,
    find_instruction_offsets,
    find_line_spans,
    is_keyword_start,
)
from . import llvm
from .parse_error import PARSE_ERROR_PREFIX, ParseError, find_parse_error

_SYNTAX_MESSAGES = ("expected ", "invalid ", "unterminated ", "unknown ")


def locate_diagnostic(module: Module, diagnostic: str) -> StructurizeError:
    """Return the error for LLVM's `diagnostic` about `module`, with a location if possible."""
    text = module.text
    if error := find_parse_error(diagnostic, text):
        return StructurizeError(error.message + _get_version_note(error, text), text, error.offset)
    if diagnostic == llvm.CRASH_MESSAGE:
        return _locate_crash(text)
    # The verifier gives no location, but prints the offending values after its first message.
    headline, *lines = diagnostic.removeprefix(PARSE_ERROR_PREFIX).strip().split("\n")
    details = []
    for line in lines[:4]:
        if re.match(r"[A-Z]", line):
            break
        details.append(line[:200])
    offsets = _find_candidate_offsets(module, details)
    starts = [definition.start for definition in module.definitions]
    offset_by_function = {bisect_right(starts, offset) - 1: offset for offset in reversed(offsets)}
    candidates = [module.definitions[index] for index in sorted(offset_by_function) if index >= 0]
    invalid_function = _find_invalid_function(module, candidates or module.definitions, headline)
    message = "\n".join([f"invalid IR: {headline}", *details])
    if invalid_function:
        return StructurizeError(
            message,
            text,
            offset_by_function.get(starts.index(invalid_function.start), invalid_function.start),
        )
    return StructurizeError(message, text, offsets[0]) if offsets else StructurizeError(message)


def _get_version_note(error: ParseError, text: str) -> str:
    """Return a note if `error` is at a keyword, which a later LLVM may define, and otherwise ""."""
    if not (error.message.startswith(_SYNTAX_MESSAGES) and is_keyword_start(text, error.offset)):
        return ""
    return (
        f"\nnote: llvmlite's parser is that of LLVM {llvm.get_llvm_version()}. "
        "If a later LLVM printed this text, try bitcode instead (clang -c -emit-llvm, or llvm-as)"
    )


def _get_diagnostic(text: str) -> str:
    """Return LLVM's diagnostic for `text`, or "" if it is valid."""
    try:
        llvm.verify(text)
    except llvm.InvalidIRError as error:
        return str(error)
    return ""


def _locate_crash(text: str) -> StructurizeError:
    """Return an error at the last line of the shortest prefix of `text` that crashes LLVM.

    The parser reads sequentially, so bisection finds that prefix.
    """
    lines = find_line_spans(text)
    crash_index = bisect_left(
        lines, True, key=lambda line: _get_diagnostic(text[: line[1]]) == llvm.CRASH_MESSAGE
    )
    if crash_index == len(lines):
        return StructurizeError(llvm.CRASH_MESSAGE)
    message = "invalid IR: LLVM fails an internal check here; is a type undefined, or opaque?"
    return StructurizeError(message, text, lines[crash_index][0])


def _find_candidate_offsets(module: Module, details: list[str]) -> list[int]:
    """Return the candidate offsets in `module` of the last instruction in `details`, or if there is
    none, of the last global."""
    instructions = [line for line in details if line.startswith("  ")]
    if instructions:
        return find_instruction_offsets(module, instructions[-1])
    return next(filter(None, (find_global_offsets(module, line) for line in details[::-1])), [])


def _find_invalid_function(
    module: Module, candidates: list[Definition], headline: str
) -> Definition | None:
    """Bisect `candidates` for the first function that reproduces the diagnostic `headline` when all
    other functions of `module` are stubs. Return None if the error is outside functions."""

    def reproduces_error(kept: list[Definition]) -> bool:
        starts = {definition.start for definition in kept}
        others = (d for d in module.definitions if d.start not in starts)
        text = module.format_with_edits(
            {offset: edit for d in others for offset, edit in module.get_stub_edits(d).items()}
        )
        return headline in _get_diagnostic(text)

    if not candidates or reproduces_error([]):
        return None
    while len(candidates) > 1:
        half = candidates[: len(candidates) // 2]
        candidates = half if reproduces_error(half) else candidates[len(half) :]
    return candidates[0]
