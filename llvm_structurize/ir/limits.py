"""Rejects input that LLVM's parser would misread, or that exceeds the size and nesting limits."""

from __future__ import annotations

from typing import Final

from .errors import StructurizeError
from .lexer import LOCAL, compile_pattern, find_bracket_end, find_occurrences
from .module_index import TextSearch

MAX_SIZE = 1 << 30
"""The maximum input size, in bytes of bitcode or characters of text."""

MAX_NESTING: Final = 500
"""The maximum depth of named structs, and of brackets in a type, constant or metadata node."""

# The only constants that make LLVM's parser recurse without a bracket.
_PREFIXES: Final = ("no_cfi", "dso_local_equivalent")
_ANOTHER_PREFIX: Final = rf"\s+(?:{'|'.join(_PREFIXES)})\s"
_STRUCT: Final = compile_pattern(rf"({LOCAL})\s*=\s*type\s*(?=[<{{])")
_MEMBER: Final = compile_pattern(rf"({LOCAL})\s*(\*|addrspace)?")
_CHUNK_SIZE: Final = 1 << 16
_TO_PARENTHESES: Final = bytes.maketrans(b"[{<]}>", b"((()))")
_NOT_BRACKETS: Final = bytes(set(range(256)).difference(b"()[]{}<>"))


def check_size(size: int) -> None:
    if size > MAX_SIZE:
        raise StructurizeError(f"the input is larger than the limit of {MAX_SIZE >> 30} GiB")


def check_characters(text: str) -> None:
    """Reject `text` if it contains a surrogate or a NUL."""
    if not text.isascii() and (surrogate := compile_pattern(r"[\ud800-\udfff]").search(text)):
        raise StructurizeError("the input is not UTF-8 text or bitcode", text, surrogate.start())
    if "\0" in text:
        # LLVM would treat it as the end of the file.
        raise StructurizeError("a NUL byte is not allowed in IR text", text, text.index("\0"))


def check_nesting(search: TextSearch) -> None:
    """Reject the module in `search` if its nesting could overflow the stack of LLVM's parser."""
    text, masked = search.text, search.masked
    _check_brackets(text, masked)
    if len(search.find_keyword("type")) > MAX_NESTING:
        _check_named_types(text, masked)
    for prefix in _PREFIXES:
        for offset in find_occurrences(masked, prefix):
            if compile_pattern(_ANOTHER_PREFIX).match(masked, offset + len(prefix)):
                raise StructurizeError(f"expected a function after '{prefix}'", text, offset)


def _check_named_types(text: str, masked: str) -> None:
    """Reject deeply nested named structs, which take LLVM quadratic time to parse."""
    depths: dict[str, int] = {}
    for struct in _STRUCT.finditer(masked):
        members = _MEMBER.finditer(masked, struct.end(), find_bracket_end(masked, struct.end()))
        member_depths = (depths.get(text[m.start() : m.end(1)], 0) for m in members if not m[2])
        depth = depths[text[struct.start() : struct.end(1)]] = max(member_depths, default=0) + 1
        if depth > MAX_NESTING:
            message = f"named types nest deeper than the limit of {MAX_NESTING}"
            raise StructurizeError(message, text, struct.start())


def _check_brackets(text: str, masked: str) -> None:
    # Encoding the whole text at once would cost more than the scan.
    chunk_offsets = range(0, len(masked), _CHUNK_SIZE)
    brackets = b"".join(
        [
            masked[offset : offset + _CHUNK_SIZE].encode().translate(_TO_PARENTHESES, _NOT_BRACKETS)
            for offset in chunk_offsets
        ]
    )
    depth = 0
    # Each iteration removes the innermost pairs. Real modules need only a few.
    while depth < 16 and b"()" in brackets:
        brackets, depth = brackets.replace(b"()", b""), depth + 1
    if depth + brackets.count(b"(") <= MAX_NESTING:
        return
    depth = 0
    for bracket in compile_pattern(r"([(\[{<])|[)\]}>]").finditer(masked):
        depth = depth + 1 if bracket[1] else max(depth - 1, 0)
        if depth > MAX_NESTING:
            message = f"brackets nest deeper than the limit of {MAX_NESTING}"
            raise StructurizeError(message, text, bracket.start())
