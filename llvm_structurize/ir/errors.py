"""Errors with a source location."""

from __future__ import annotations

from typing import Final

_CONTEXT_LENGTH: Final = 160


class StructurizeError(ValueError):
    """Bad input, a bad pipeline, or a function that fails verification.

    `line` and `column` count from 1, and are None if the error has no source location.
    """

    def __init__(self, message: str, text: str | None = None, offset: int = 0) -> None:
        super().__init__(message)
        self.message = message
        self.filename: str | None = None
        self.line: int | None = None
        self.column: int | None = None
        self.snippet = ""
        if text is not None:
            start = text.rfind("\n", 0, offset) + 1
            self.line = text.count("\n", 0, start) + 1
            self.column = offset - start + 1
            # A whole module may be one line, so show only the text near `offset`.
            start = max(start, offset - _CONTEXT_LENGTH)
            line = text[start : offset + _CONTEXT_LENGTH].partition("\n")[0].rstrip("\r")
            line = "".join(c if c.isprintable() else " " for c in line)
            self.snippet = f"\n{line}\n{' ' * (offset - start)}^"

    def format_diagnostic(self, severity: str) -> str:
        """Return the compiler-style diagnostic: location, `severity`, source line and caret."""
        location = ":".join(
            str(p) for p in (self.filename, self.line, self.column) if p is not None
        )
        headline, newline, details = self.message.partition("\n")
        prefix = f"{location}: " if location else ""
        return f"{prefix}{severity}: {headline}{self.snippet}{newline}{details}"

    def __str__(self) -> str:
        return self.format_diagnostic("error")


class UnsupportedError(StructurizeError):
    """Valid IR that a form cannot express. `<skip-unsupported>` skips such a function."""


class StructurizeWarning(UserWarning):
    """A function was skipped under `<skip-unsupported>`."""
