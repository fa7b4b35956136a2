"""Lexical analysis of LLVM IR.

Scanning runs on a *mask*: a copy of the text, of the same length, in which the contents of comments
and strings cannot match as code. A parameter named `masked` is such a copy.

    text   call void @"a;b"(i32 %x) ; br %y
    mask   call void @"___"(i32 %x)
"""

from __future__ import annotations

import re
from functools import lru_cache
from itertools import islice
from typing import Final, final

from mypy_extensions import i64

NAME: Final = r'(?:[-a-zA-Z$._][-a-zA-Z0-9$._]*|\d+|"[^"]*")'
LOCAL: Final = "%" + NAME
LABEL: Final = r'(?:[-\w$.]+|"[^"]*"):'
WORD_END: Final = r"(?![-\w$.:])"


@lru_cache(maxsize=512)
def compile_pattern(source: str) -> re.Pattern[str]:
    r"""Compile the regular expression `source`, where `\w` is ASCII and `.` matches a newline."""
    return re.compile(source, re.ASCII | re.DOTALL)


_UNQUOTED_NAME: Final = compile_pattern(r"[-a-zA-Z$._][-\w$.]*")
_NAME_CHARACTERS: Final = bytes(chr(code).isalnum() or chr(code) in "-_$." for code in range(128))
_MIN_SAMPLED_LENGTH: Final = 1 << 16
_SAMPLE_SIZE: Final = 1 << 12
_RARITY_RATIO: Final = 100
"""A character is rare if at most one in this many characters of the sample equals it."""
_CLOSING: Final = {"(": ")", "[": "]", "{": "}", "<": ">"}
_OPENING: Final = compile_pattern(r"[\[({<]")
_BRACKET_OR_COMMA: Final = compile_pattern(r"[][(){}<>,]")
_TYPE_BASE: Final = compile_pattern(rf"\s*(?:([\[{{<]|target\s*\()|{LOCAL}|i\d+|\w+)")
_TYPE_SUFFIX: Final = compile_pattern(r"\s*(?:\*|(?:addrspace\s*)?(\())")
# LLVM's lexer ends a number where its digits end, so `%1br` is two tokens and `%a1br` is one.
_NUMBER_BEFORE: Final = compile_pattern(
    r"(?:[%@!#]\d+|(?<![-\w$.%@!#])(?:[-i]?\d+|-?\d+\.\d*(?:[eE][-+]?\d+)?))$"
)


def mask_text(text: str) -> str:
    """Return `text` with comments blanked and the contents of strings replaced by underscores."""
    if '"' not in text and ";" not in text and "/" not in text:
        return text
    size = len(text)
    fragments: list[str] = []
    copied_end = 0
    # The next offset of each delimiter. A few calls of `find` are ten times as fast as a regex.
    quote, semicolon = _find_or_end(text, '"', 0), _find_or_end(text, ";", 0)
    slash = _find_or_end(text, "/", 0)
    carriage_return = -1
    while (start := min(quote, min(semicolon, slash))) < size:
        if start == quote:
            start += 1
            end = _find_or_end(text, '"', start)
            replacement = "_" * (end - start)
            quote = _find_or_end(text, '"', end + 1)
        elif start == semicolon:
            if carriage_return < start:
                carriage_return = _find_or_end(text, "\r", start)
            line_feed = text.find("\n", start, carriage_return)
            replacement = " " * ((carriage_return if line_feed < 0 else line_feed) - start)
        elif starts_with_at(text, start, "/*"):
            replacement = " " * (min(_find_or_end(text, "*/", start + 2) + 2, size) - start)
        else:
            replacement = "/"
        fragments.append(text[copied_end:start])
        fragments.append(replacement)
        copied_end = start + len(replacement)
        if quote < copied_end:
            quote = _find_or_end(text, '"', copied_end)
        if semicolon < copied_end:
            semicolon = _find_or_end(text, ";", copied_end)
        if slash < copied_end:
            slash = _find_or_end(text, "/", copied_end)
    fragments.append(text[copied_end:])
    return "".join(fragments)


def _find_or_end(text: str, substring: str, start: int) -> int:
    offset = text.find(substring, start)
    return len(text) if offset < 0 else offset


def find_keyword_offsets(masked: str, word: str) -> list[int]:
    """Return the offsets at which `word` is a complete token of `masked`."""
    return [
        offset
        for offset in find_occurrences(masked, word)
        if is_token(masked, offset, offset + len(word))
    ]


def find_occurrences(text: str, word: str, max_count: int = -1) -> list[int]:
    """Return up to `max_count` offsets of `word` in `text`. `word` must not overlap itself.

    Finding one character is ten times as fast as finding a word, so a long `text` is searched for
    the character of `word` that is rarest in a sample. On ROCm's libraries that saves the calling
    process 2% to 6% of its CPU time.
    """
    offsets: list[int] = []
    key, key_index = word, 0
    if len(text) > _MIN_SAMPLED_LENGTH:
        sample = text[:: len(text) // _SAMPLE_SIZE | 1]
        count, key_index = min(
            [(sample.count(character), index) for index, character in enumerate(word)]
        )
        if count * _RARITY_RATIO > len(sample):
            suffix = word[min(key_index, len(word) - 2) :]
            return _find_by_suffix(text, word, suffix, max_count)
        key = word[key_index]
    offset = text.find(key, key_index)
    while offset >= 0 and len(offsets) != max_count:
        if starts_with_at(text, offset - key_index, word):
            offsets.append(offset - key_index)
        offset = text.find(key, offset + 1)
    return offsets


def _find_by_suffix(text: str, word: str, suffix: str, max_count: int) -> list[int]:
    """Return up to `max_count` offsets of `word`, by a regex search for its `suffix`.

    That is faster than `str.find`, and more so the rarer the first character of `suffix` is.
    """
    matches = compile_pattern(f"{re.escape(suffix)}(?<={re.escape(word)})").finditer(text)
    return [
        match.end() - len(word)
        for match in (matches if max_count < 0 else islice(matches, max_count))
    ]


def contains_text(text: str, word: str) -> bool:
    """Return `word in text`, computed faster for a long `text`."""
    return bool(find_occurrences(text, word, 1))


def starts_with_at(text: str, offset: i64, prefix: str) -> bool:
    """Return `text.startswith(prefix, offset)`, which mypyc does not compile."""
    size: i64 = len(prefix)
    if offset < 0 or offset + size > len(text):
        return False
    index: i64 = 0
    while index < size and ord(text[offset + index]) == ord(prefix[index]):
        index += 1
    return index == size


def skip_whitespace(masked: str, offset: i64) -> i64:
    """Return the offset of the first token at or after `offset`, or else `len(masked)`."""
    size: i64 = len(masked)
    while offset < size and ord(masked[offset]) <= ord(" "):
        offset += 1
    return offset


def find_word_end(masked: str, offset: i64) -> i64:
    """Return the end of the run of unquoted-name characters that starts at `offset`."""
    size: i64 = len(masked)
    while offset < size and _is_name_character(ord(masked[offset])):
        offset += 1
    return offset


def _is_name_character(code: i64) -> bool:
    return code < 128 and _NAME_CHARACTERS[code] != 0


def is_digit_at(text: str, offset: i64) -> bool:
    return offset < len(text) and _is_digit(ord(text[offset]))


def _is_digit(code: i64) -> bool:
    return ord("0") <= code <= ord("9")


def find_name_end(masked: str, offset: i64) -> i64:
    """Return the end of the `NAME` that starts at `offset`, or `offset` if none does."""
    start = offset
    size: i64 = len(masked)
    while offset < size and _is_digit(ord(masked[offset])):
        offset += 1
    if offset > start or offset == size:
        return offset
    if ord(masked[offset]) == ord('"'):
        return max(masked.find('"', offset + 1) + 1, offset)
    return find_word_end(masked, offset)


def find_next_name(sigil: str, masked: str, offset: int) -> tuple[int, int]:
    """Return the span of the first name with `sigil` from `offset` on, or an empty final span."""
    while (start := masked.find(sigil, offset)) >= 0:
        offset = find_name_end(masked, start + 1)
        if offset > start + 1:
            return start, offset
    return len(masked), len(masked)


def find_names(sigil: str, text: str, masked: str) -> list[str]:
    """Return every name with `sigil` in `text`, in order, canonicalized and with its sigil."""
    names = []
    start, end = find_next_name(sigil, masked, 0)
    while start < len(masked):
        names.append(_canonicalize_after_sigil(text[start:end]))
        start, end = find_next_name(sigil, masked, end)
    return names


def is_token(masked: str, start: int, end: int) -> bool:
    """Return whether `masked[start:end]` is not part of a longer word, a name or a label."""
    if end < len(masked) and (_is_name_character(ord(masked[end])) or masked[end] == ":"):
        return False
    before = masked[start - 1] if start else " "
    if before == " " or before == "\n":
        return True
    if before in "0123456789.":
        return bool(_NUMBER_BEFORE.search(masked, max(start - 64, 0), start))
    return not (_is_name_character(ord(before)) or before in "%@!#")


def unquote_name(name: str) -> bytes:
    """Return the bytes that `name`, an identifier or a string literal, denotes."""
    if not name.startswith('"'):
        return name.encode()
    return re.sub(
        rb"\\(?:\\|([0-9a-fA-F]{2}))",
        lambda escape: bytes([int(escape[1], 16)]) if escape[1] else b"\\",
        name[1:-1].encode(),
    )


def canonicalize_name(name: str) -> str:
    """Return the canonical form of `name` (no sigil): `"B0"` is `B0`, but `"2"` is not `2`."""
    if name[0] == '"':
        if len(name) > 2 and find_word_end(name, 1) == len(name) - 1 and not is_digit_at(name, 1):
            return name[1:-1]
    elif name[0] not in "0123456789":
        return name
    elif name.isdigit():
        return name.lstrip("0") or "0"
    escaped = "".join(
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:02X}"
        for byte in unquote_name(name)
    )
    return escaped if _UNQUOTED_NAME.fullmatch(escaped) else f'"{escaped}"'


def canonicalize_value(value: str) -> str:
    """Return the operand `value` with a canonical name. A constant is unchanged."""
    return _canonicalize_after_sigil(value) if value[0] == "%" else value


def _canonicalize_after_sigil(name: str) -> str:
    first = ord(name[1])
    return name[0] + canonicalize_name(name[1:]) if first == ord('"') or first == ord("0") else name


def find_bracket_end(masked: str, start: int) -> int:
    """Return the offset after the bracket that closes the first one at or after `start`."""
    if masked[start : start + 1] not in _CLOSING:
        first = _OPENING.search(masked, start)
        if not first:
            return len(masked)
        start = first.start()
    return find_matching_bracket_end(masked, start + 1, masked[start])


def find_matching_bracket_end(masked: str, start: int, opening: str, limit: int = -1) -> int:
    """Return the offset after the bracket that closes an `opening` bracket before `start`.

    Return `len(masked)` if there is none before `limit`.
    """
    closing, depth = _CLOSING[opening], 1
    while depth:
        offset = masked.find(closing, start, len(masked) if limit < 0 else limit)
        if offset < 0:
            return len(masked)
        depth += masked.count(opening, start, offset) - 1
        start = offset + 1
    return start


def find_parameter_list(masked: str, start: int) -> tuple[int, int]:
    """Return the span of the parameter list of the function whose definition is at `start`."""
    opening = masked.index("(", masked.index("@", start))
    return opening, find_matching_bracket_end(masked, opening + 1, "(")


def find_item_end(masked: str, start: int, limit: int) -> int:
    """Return the offset of the comma or bracket that ends the item at `start`, or `limit`."""
    depth = 0
    for delimiter in _BRACKET_OR_COMMA.finditer(masked, start, limit):
        if delimiter[0] in "([{<":
            depth += 1
        elif depth == 0:
            return delimiter.start()
        elif delimiter[0] != ",":
            depth -= 1
    return limit


def find_type_end(masked: str, start: int) -> int:
    """Return the offset after the type that begins at `start`."""
    end = start
    part = _TYPE_BASE.match(masked, start)
    while part:
        end = find_bracket_end(masked, part.start(1)) if part[1] else part.end()
        part = _TYPE_SUFFIX.match(masked, end)
    return end


def find_return_type_end(masked: str) -> int:
    """Return the offset after the return type in `masked`, the type that a call names.

    That is either the return type alone, or a function type such as `void (i32)* (i32, ...)`.
    """
    part = _TYPE_BASE.match(masked)
    end = 0
    while part:
        start = end
        end = find_bracket_end(masked, part.start(1)) if part[1] else part.end()
        if start and end == len(masked) and part[0].strip() == "(":
            return len(masked[:start].rstrip())
        part = _TYPE_SUFFIX.match(masked, end)
    return len(masked)


def slice_trimmed(text: str, masked: str, start: int, end: int) -> str:
    """Return `text[start:end]` without leading and trailing whitespace and comments."""
    part = masked[start:end]
    return text[end - len(part.lstrip()) : start + len(part.rstrip())]


@final
class Scanner:
    """The parser's fast path, for text that is formatted as LLVM prints it.

    A method that does not match returns False or "", and may have advanced `offset`. The caller
    then restarts with the general parser.
    """

    def __init__(self, masked: str) -> None:
        self._masked = masked
        self.offset: i64 = 0

    def consume(self, token: str) -> bool:
        is_match = starts_with_at(self._masked, self.offset, token)
        if is_match:
            self.offset += len(token)
        return is_match

    def skip_to_line_end(self) -> bool:
        """Skip spaces and masked comments, and return whether a newline follows."""
        masked, offset = self._masked, self.offset
        while ord(masked[offset]) == ord(" "):
            offset += 1
        self.offset = offset
        return ord(masked[offset]) == ord("\n")

    def read_name(self) -> str:
        """Read a name that is already canonical."""
        start = self.offset
        return self._masked[start : self.offset] if self._skip_name() else ""

    def read_name_after(self, prefix: str) -> str:
        return self.read_name() if self.consume(prefix) else ""

    def read_local(self) -> str:
        """Read a local name, including its `%`."""
        start = self.offset
        return self._masked[start : self.offset] if self.consume("%") and self._skip_name() else ""

    def read_value(self) -> str:
        """Read a local name or a one-token constant."""
        start = self.offset
        if starts_with_at(self._masked, start, "%"):
            return self.read_local()
        if self._skip_word() and self.consume("+"):  # As in 1.0e+00.
            self._skip_word()
        return self._masked[start : self.offset]

    def read_type(self) -> str:
        """Read a one-token type, a pointer or a simple vector type, and the following space."""
        start = self.offset
        if self.consume("<"):
            is_match = (
                self._skip_word()
                and self.consume(" x ")
                and self._skip_word()
                and self.consume(">")
            )
        elif self.consume("ptr addrspace("):
            is_match = self._skip_word() and self.consume(")")
        else:
            is_match = self._skip_word()
        return self._masked[start : self.offset - 1] if is_match and self.consume(" ") else ""

    def is_at_end(self) -> bool:
        """Return whether an instruction ends here, except for its metadata attachments."""
        masked = self._masked
        if ord(masked[self.offset]) == ord("\n"):
            return ord(masked[skip_whitespace(masked, self.offset)]) not in (
                ord(","),
                ord("["),
                ord("("),
            )
        return starts_with_at(masked, self.offset, ", !")

    def _skip_word(self) -> bool:
        start = self.offset
        self.offset = find_word_end(self._masked, start)
        return self.offset > start

    def _skip_name(self) -> bool:
        """Skip a name. Return False for a number with leading zeros or an adjacent word."""
        masked, start = self._masked, self.offset
        if not self._skip_word():
            return False
        if ord(masked[start]) == ord("0"):
            return self.offset == start + 1
        return not is_digit_at(masked, start) or find_name_end(masked, start) == self.offset
