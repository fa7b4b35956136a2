"""Cached keyword searches of a module's text, and the offsets of its functions and terminators."""

from __future__ import annotations

from typing import Final, final

from mypy_extensions import mypyc_attr

from .lexer import (
    contains_text,
    find_keyword_offsets,
    find_matching_bracket_end,
    find_occurrences,
    find_word_end,
    is_token,
    starts_with_at,
)


@final
@mypyc_attr(serializable=True)
class TextSearch:
    """Cached searches of `text`, whose mask is `masked`."""

    def __init__(self, text: str, masked: str) -> None:
        self.text = text
        self.masked = masked
        self._offsets: dict[str, list[int]] = {}
        self._words: dict[str, bool] = {}
        self._intrinsics: dict[str, bool] = {}
        self._intrinsic_names: set[str] | None = None

    def find_keyword(self, keyword: str) -> list[int]:
        """Return the offsets at which `keyword` is a complete token. Do not modify the list."""
        if keyword not in self._offsets:
            self._offsets[keyword] = find_keyword_offsets(self.masked, keyword)
        return self._offsets[keyword]

    def contains_text(self, word: str) -> bool:
        """Return whether `word` occurs outside comments and strings, even within another word."""
        if word not in self._words:
            self._words[word] = contains_text(self.masked, word)
        return self._words[word]

    def has_intrinsic(self, prefix: str) -> bool:
        """Return whether the text references an intrinsic with `prefix`, such as "llvm.dbg."."""
        if self._intrinsic_names is None:
            self._intrinsic_names = _find_intrinsic_names(self.text)
        is_present = self._intrinsics.get(prefix)
        if is_present is None:
            is_present = any(name.startswith(prefix) for name in self._intrinsic_names)
            self._intrinsics[prefix] = is_present
        return is_present


def _find_intrinsic_names(text: str) -> set[str]:
    names = set()
    offset = text.find("@")
    while offset >= 0:
        start = offset + 2 if starts_with_at(text, offset + 1, '"') else offset + 1
        if starts_with_at(text, start, "llvm."):
            names.add(text[start : find_word_end(text, start)])
        offset = text.find("@", start)
    return names


_TERMINATORS_BY_SUFFIX: Final = {
    "br": ["br", "indirectbr", "callbr"],
    "switch": ["switch", "catchswitch"],
    "ret": ["ret", "catchret", "cleanupret"],
    "unreachable": ["unreachable"],
    "invoke": ["invoke"],
    "resume": ["resume"],
}
"""The terminator opcodes by their suffix, so that one scan of the text finds several."""

TERMINATORS: Final = [word for family in _TERMINATORS_BY_SUFFIX.values() for word in family]


@final
class Definition:
    """The span of a function's definition, which only `Module.parse_function` parses."""

    __slots__ = ("end", "start", "terminators")

    def __init__(self, start: int, end: int, terminators: list[int]) -> None:
        self.start = start
        self.end = end
        self.terminators = terminators
        """The offset of each terminator's keyword."""

    def __reduce__(self) -> tuple[type[Definition], tuple[int, int, list[int]]]:
        """Pickle as a constructor call, since the default is slow and workers receive many."""
        return Definition, (self.start, self.end, self.terminators)


@final
@mypyc_attr(serializable=True)
class FunctionIndex:
    """The spans of the function definitions in a module."""

    def __init__(self, search: TextSearch) -> None:
        self._search = search
        self._masked = search.masked
        self._definitions: list[Definition] | None = None
        self._top_level_spans: list[tuple[int, int]] | None = None

    @property
    def definitions(self) -> list[Definition]:
        """The definitions. Each span extends to the next `define`, until the body is parsed."""
        if self._definitions is None:
            self._definitions = _find_definitions(self._masked, self._search.find_keyword("define"))
        return self._definitions

    def find_body_span(self, definition: Definition) -> tuple[int, int]:
        """Return the span of the braces of `definition`, skipping struct types and constants."""
        masked, first_terminator = self._masked, definition.terminators[0]
        brace = masked.index("{", definition.start, first_terminator)
        while (
            brace_end := find_matching_bracket_end(masked, brace + 1, "{", first_terminator)
        ) <= first_terminator:
            brace = masked.index("{", brace_end, first_terminator)
        return brace, self.find_body_end(definition)

    def find_body_end(self, definition: Definition) -> int:
        """Return the offset after the closing brace of `definition`."""
        return find_matching_bracket_end(self._masked, definition.terminators[-1], "{")

    def find_top_level_spans(self) -> list[tuple[int, int]]:
        """Return the nonblank spans before, between and after the definitions."""
        if self._top_level_spans is None:
            starts = [0, *[self.find_body_end(definition) for definition in self.definitions]]
            ends = [*[definition.start for definition in self.definitions], len(self._masked)]
            self._top_level_spans = [
                (a, b) for a, b in zip(starts, ends) if self._masked[a:b].strip()
            ]
        return self._top_level_spans


def _find_definitions(masked: str, starts: list[int]) -> list[Definition]:
    offsets = []
    for suffix, words in _TERMINATORS_BY_SUFFIX.items():
        for offset in find_occurrences(masked, suffix):
            end = offset + len(suffix)
            for word in words:
                start = end - len(word)
                if starts_with_at(masked, start, word) and is_token(masked, start, end):
                    offsets.append(start)
                    break
    offsets.sort()
    definitions = []
    index = 0
    for start, limit in zip(starts, [*starts[1:], len(masked)], strict=False):
        terminators = []
        while index < len(offsets) and offsets[index] < limit:
            if offsets[index] > start:
                terminators.append(offsets[index])
            index += 1
        definitions.append(Definition(start, limit, terminators))
    return definitions
