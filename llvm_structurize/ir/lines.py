"""Line-by-line queries of text that mixes IR with other output, such as a lit test's."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Final

from .lexer import NAME, canonicalize_name, compile_pattern, mask_text

_DEFINE: Final = compile_pattern(rf"\s*define\b[^@]*@({NAME})")


def get_defined_function(line: str) -> str | None:
    """Return the name of the function whose definition starts on `line`, or None."""
    match = _DEFINE.match(line)
    return canonicalize_name(match[1]) if match else None


def strip_comment(line: str) -> str:
    """Return the IR `line` without its trailing comment and white space."""
    return line[: len(mask_text(line).rstrip())]


def classify_lines(lines: list[str]) -> Iterator[tuple[str, bool]]:
    """Yield each of `lines`, and whether it is part of a function definition."""
    is_in_function, depth = False, 0
    for line in lines:
        is_in_function = is_in_function or bool(get_defined_function(line))
        yield line, is_in_function
        if is_in_function:
            code = mask_text(line).rstrip()
            depth += code.count("{") - code.count("}")
            is_in_function = depth > 0 or not code.endswith("}")
