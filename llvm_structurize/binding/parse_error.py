"""LLVM's parser diagnostics, with the line and byte column converted to and from an offset."""

from __future__ import annotations

import re
from typing import NamedTuple

PARSE_ERROR_PREFIX = "LLVM IR parsing error\n"
"""The prefix that llvmlite adds to each diagnostic of the parser."""

_DIAGNOSTIC = r"<string>:(\d+):(\d+): error: (.*)"


class ParseError(NamedTuple):
    message: str
    offset: int
    """In characters."""

    def format_diagnostic(self, text: str) -> str:
        """Return the diagnostic that LLVM would give for this error in `text`."""
        line_start = text.rfind("\n", 0, self.offset) + 1
        line = text.count("\n", 0, line_start) + 1
        column = len(text[line_start : self.offset].encode()) + 1
        return f"{PARSE_ERROR_PREFIX}<string>:{line}:{column}: error: {self.message}"


def find_parse_error(diagnostic: str, text: str) -> ParseError | None:
    """Return the error that `diagnostic` reports in `text`, or None if it has no location."""
    match = re.search(_DIAGNOSTIC, diagnostic)
    if not match:
        return None
    rest = text.split("\n", int(match[1]) - 1)[-1]
    column = len(rest.encode()[: int(match[2]) - 1].decode(errors="ignore"))
    return ParseError(match[3], len(text) - len(rest) + column)
