"""Approximate searches of a module's text. They are safe on text that is not valid IR."""

from __future__ import annotations

import re
from typing import Final

from .lexer import NAME, compile_pattern, find_occurrences
from .module_text import ModuleText

_KEYWORD: Final = compile_pattern(r"!?[a-zA-Z_]")
_NAME_WITH_SIGIL: Final = compile_pattern(f"[%@]{NAME}")
_NONBLANK_LINE: Final = re.compile(r"\S[^\n]*")


def estimate_edge_count(module: ModuleText, max_count: int) -> int:
    """Return the number of `label` operands in `module`. The search stops at `max_count`."""
    return len(find_occurrences(module.masked, "label", max_count))


def is_keyword_start(text: str, offset: int) -> bool:
    """Return whether a keyword or a metadata name could start at `offset` in `text`."""
    return _KEYWORD.match(text, offset) is not None


def find_line_spans(text: str) -> list[tuple[int, int]]:
    """Return the span of each nonblank line of `text`, without its indentation."""
    return [line.span() for line in _NONBLANK_LINE.finditer(text)]


def find_instruction_offsets(module: ModuleText, printed: str) -> list[int]:
    """Return the offsets in `module` of the candidates for an instruction that LLVM `printed`.

    A candidate defines the same name. If there is no result, it has the same opcode and the same
    first three names.
    """
    names = _build_name_patterns(printed)
    first_word = printed.split()[0]
    if first_word.startswith("%"):
        return _find_offsets(module, [names[0] + r"\s*="])
    return _find_offsets(module, [rf"\b{re.escape(first_word)}\b", *names[:3]])


def find_global_offsets(module: ModuleText, printed: str) -> list[int]:
    """Return the offsets in `module` of the first global name in the text that LLVM `printed`."""
    names = [name for name in _build_name_patterns(printed) if name[0] == "@"]
    return _find_offsets(module, names[:1]) if names else []


def _build_name_patterns(printed: str) -> list[str]:
    """Return a regex for each name in `printed`, which also matches the name in quotes."""
    names: list[str] = _NAME_WITH_SIGIL.findall(printed)
    return [f'{name[0]}"?{re.escape(name[1:])}"?(?![-\\w$.])' for name in names]


def _find_offsets(module: ModuleText, regexes: list[str]) -> list[int]:
    """Return the offsets, outside comments and strings, of `regexes` in sequence on one line."""
    matches = compile_pattern(r"[^\n]{0,200}?".join(regexes)).finditer(module.text)
    return [match.start() for match in matches if module.masked[match.start()] == match[0][0]]
