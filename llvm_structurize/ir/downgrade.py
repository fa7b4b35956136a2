"""Rewrites the syntax that LLVM 23 introduced, so that llvmlite's older parser accepts it.

    fadd float %x, 0.1               fadd float %x, 0x3FB99999A0000000
    memory(target_mem: none)    =>   memory(target_mem0: none, target_mem1: none)
    denormal_fpenv(preservesign)     "denormal-fp-math"="preserve-sign,preserve-sign"

Only LLVM sees the result: passes edit the original text. Linear in the size of the text.
"""

from __future__ import annotations

from typing import Final, NamedTuple

from .floats import (
    FLOAT_FORMATS,
    FLOAT_LITERAL,
    FloatLiteralError,
    format_legacy_float,
    parse_float,
)
from .lexer import LOCAL, canonicalize_value, compile_pattern, find_occurrences, mask_text
from .text_edits import apply_edits

_TOKEN_START: Final = r"(?<![-\w$.%@!#])"
_FLOAT_TYPE: Final = rf"(?:{'|'.join(FLOAT_FORMATS)})(?!\w)"
_FLOAT_TOKEN: Final = (
    rf"[()]|(?=[-+\dbdfhpx])(?:{_TOKEN_START}|(?=\+))(?![-\w$.]*:)"  # Not in a name or a label.
    rf"(?:(?P<type>{_FLOAT_TYPE})|{FLOAT_LITERAL})"
)
_TYPE_ALIAS: Final = rf"({LOCAL})\s*=\s*type\s*({_FLOAT_TYPE}|{LOCAL})"
_NAMED_TYPE: Final = rf"(?P<alias>{LOCAL})(?![-\w$.]|\s*[],=)])"
"""A name that is not followed by a separator may be a type."""

_TARGET_MEMORY: Final = rf"{_TOKEN_START}target_mem\s*:\s*(none|readwrite|read|write)(?=\s*[,)])"
_DENORMAL_MODES: Final = {
    "ieee": "ieee",
    "preservesign": "preserve-sign",
    "positivezero": "positive-zero",
    "dynamic": "dynamic",
}
_MODE: Final = rf"\s*({'|'.join(_DENORMAL_MODES)})\s*"
_MODE_PAIR: Final = rf"{_MODE}(?:\|{_MODE})?"
_DENORMAL_ENVIRONMENT: Final = (
    rf"{_TOKEN_START}denormal_fpenv\s*\((?:{_MODE_PAIR},?)?(?:\s*float\s*:{_MODE_PAIR})?\)"
)


class DowngradeError(Exception):
    """A floating-point literal at `offset` that its type cannot represent."""

    def __init__(self, message: str, offset: int) -> None:
        super().__init__(message)
        self.offset = offset


class Replacement(NamedTuple):
    start: int
    end: int
    text: str


class DowngradedText(NamedTuple):
    text: str
    replacements: list[Replacement]
    """In ascending order, with offsets into the original text."""

    def get_original_offset(self, offset: int) -> int:
        """Map an `offset` in `text` to the original. One in a replacement maps to its start."""
        for replacement in self.replacements:
            if offset < replacement.start + len(replacement.text):
                return min(offset, replacement.start)
            offset += replacement.end - replacement.start - len(replacement.text)
        return offset


def downgrade_syntax(text: str) -> DowngradedText:
    """Return `text` in LLVM 22's syntax. It need not be valid IR.

    Raises `DowngradeError`.
    """
    masked = mask_text(text)
    replacements: list[Replacement] = []
    for replacement in sorted(_replace_floats(text, masked) + _replace_attributes(masked)):
        if not replacements or replacement.start >= replacements[-1].end:
            replacements.append(replacement)
    edits = {each.start: (each.end, each.text) for each in replacements}
    return DowngradedText(apply_edits(text, edits), replacements)


def _replace_floats(text: str, masked: str) -> list[Replacement]:
    """Return a replacement in legacy syntax for each floating-point literal in `text`.

    A literal has the last type that precedes it, outside any closed parentheses. That also covers a
    phi's values and a second operand, which do not repeat their type.
    """
    aliases = _find_float_aliases(text, masked)
    tokens = compile_pattern(f"{_FLOAT_TOKEN}|{_NAMED_TYPE}" if aliases else _FLOAT_TOKEN)
    replacements = []
    converted: dict[tuple[str, str], str] = {}
    type_ = ""
    enclosing_types: list[str] = []
    for token in tokens.finditer(masked):
        word: str = token[0]
        if word == "(":
            enclosing_types.append(type_)
        elif word == ")":
            type_ = enclosing_types.pop() if enclosing_types else ""
        elif token.lastgroup == "type":
            type_ = word
        elif token.lastgroup == "alias":
            type_ = aliases.get(canonicalize_value(text[token.start() : token.end()]), type_)
        elif type_ and not (type_ == "double" and _is_decimal(word)):  # All releases agree on it.
            if (type_, word) not in converted:
                try:
                    bits = parse_float(type_, word)
                except FloatLiteralError as error:
                    raise DowngradeError(str(error), token.start()) from None
                # The spaces separate it from adjacent tokens, as in `half+inf`.
                converted[type_, word] = f" {format_legacy_float(type_, bits)} "
            replacements.append(Replacement(token.start(), token.end(), converted[type_, word]))
    return replacements


def _is_decimal(literal: str) -> bool:
    return "." in literal and "x" not in literal


def _find_float_aliases(text: str, masked: str) -> dict[str, str]:
    """Return the floating-point type of each name that is defined as in `%real = type float`."""
    aliases: dict[str, str] = {}
    if not compile_pattern(rf"type\s*{_FLOAT_TYPE}").search(masked):
        return aliases
    for definition in compile_pattern(_TYPE_ALIAS).finditer(masked):
        name = canonicalize_value(text[definition.start(1) : definition.end(1)])
        body = canonicalize_value(text[definition.start(2) : definition.end(2)])
        if body in FLOAT_FORMATS or body in aliases:
            aliases[name] = aliases.get(body, body)
    return aliases


def _replace_attributes(masked: str) -> list[Replacement]:
    replacements = []
    for start in find_occurrences(masked, "target_mem"):
        if memory := compile_pattern(_TARGET_MEMORY).match(masked, start):
            locations = f"target_mem0: {memory[1]}, target_mem1: {memory[1]}"
            replacements.append(Replacement(start, memory.end(), locations))
    for start in find_occurrences(masked, "denormal_fpenv"):
        if modes := compile_pattern(_DENORMAL_ENVIRONMENT).match(masked, start):
            attributes = [
                f'"{name}"="{_DENORMAL_MODES[output]},{_DENORMAL_MODES[input_ or output]}"'
                for name, output, input_ in (
                    ("denormal-fp-math", modes[1], modes[2]),
                    ("denormal-fp-math-f32", modes[3], modes[4]),
                )
                if output
            ]
            if attributes:
                replacements.append(Replacement(start, modes.end(), " ".join(attributes)))
    return replacements
