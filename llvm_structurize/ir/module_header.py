"""Reads and removes the `target triple` and `target datalayout` of unverified text.

LLVM accepts these directives only at the top of a module, so the rest of the text is not parsed.
"""

from __future__ import annotations

import re
from typing import Final

from .lexer import compile_pattern, mask_text
from .text_edits import apply_edits

_DIRECTIVE: Final = compile_pattern(
    r'\s*(?:target\s+(triple|datalayout)|source_filename)\s*=\s*"([^"]*)"'
)


def get_declared_triple(text: str) -> str:
    """Return the last `target triple` of the module `text`, or "" if it has none."""
    text = text.removeprefix("\ufeff")
    span = find_declared_triple(text)
    return text[span[0] : span[1]] if span else ""


def find_declared_triple(text: str) -> tuple[int, int] | None:
    """Return the span of `get_declared_triple(text)` in `text`, which has no byte order mark."""
    matches = [match for match in _find_target_directives(text) if match[1] == "triple"]
    return matches[-1].span(2) if matches else None


def remove_target_directives(text: str) -> str:
    """Return the module `text` without its triple and its data layout."""
    matches = _find_target_directives(text)
    return apply_edits(text, {match.start(): (match.end(), "\n") for match in matches})


def _find_target_directives(text: str) -> list[re.Match[str]]:
    """Return the matches of `_DIRECTIVE` in `mask_text(text)`, other than `source_filename`."""
    masked, offset = mask_text(text), 0
    matches: list[re.Match[str]] = []
    while match := _DIRECTIVE.match(masked, offset):
        offset = match.end()
        if match[1]:
            matches.append(match)
    return matches
