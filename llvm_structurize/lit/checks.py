"""Converts a command's output to FileCheck directives, each with its line index in the test.

A function's checks follow its `define` line. Other output is attached to the preceding function,
unless it only repeats a line of the test. Output with no function is placed at the end.
"""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

from ..ir.lines import classify_lines, get_defined_function, strip_comment
from .runs import TEMP_DIRECTORY_PLACEHOLDER

# Text that FileCheck would parse as a pattern, or that it or lit would parse as a directive.
_NEEDS_ESCAPE = re.compile(r"[\[{]{2,}|[\[{](?=\0)|(?<=[A-Z]{2}):|(?<=END)\.")


class Check(NamedTuple):
    suffix: str
    pattern: str


def generate_checks(output: str, lines: list[str], test: Path) -> dict[int, list[Check]]:
    """Return the checks for `output`, by the index of the line of `lines` that they precede.

    `lines` are the contents of the file `test`.
    """
    defines = [
        (index + 1, name)
        for index, line in enumerate(lines)
        if (name := get_defined_function(line))
    ]
    output_lines = output.split("\n")
    test_lines = (
        {line.strip() for line in lines} if any(map(get_defined_function, output_lines)) else set()
    )
    checks: dict[int, list[Check]] = {}
    line_index, is_adjacent = 0, False
    for output_line, is_in_function in classify_lines(output_lines):
        code = strip_comment(output_line) if is_in_function else output_line.rstrip()
        if not code or (not is_in_function and output_line.strip() in test_lines):
            is_adjacent = False
            continue
        suffix = "-NEXT" if is_adjacent else ""
        if name := get_defined_function(output_line):
            indices = [index for index, defined_name in defines if defined_name == name]
            line_index = next((index for index in indices if index > line_index), line_index)
            # PyPI's filecheck rejects a label that matches twice.
            suffix = "-LABEL" if output.count(code.strip()) == 1 else ""
        checks.setdefault(line_index, []).append(Check(suffix, _format_pattern(code, test)))
        is_adjacent = True
    leading = checks.pop(0, [])
    first = min(checks, default=len(lines))
    return checks | {first: leading + checks.get(first, [])}


def _format_pattern(line: str, test: Path) -> str:
    """Return the pattern for `line`, with wildcards for directories and `test`'s line numbers.

    Directories differ between machines, and line numbers change when checks are inserted.
    """
    line = re.sub(rf"{re.escape(str(test.parent))}(?=/)", TEMP_DIRECTORY_PLACEHOLDER, line)
    line = _NEEDS_ESCAPE.sub(lambda match: "{{" + re.escape(match[0]) + "}}", line)
    line = re.sub(rf"({re.escape(test.name)}|<stdin>):\d+:", r"\1:{{[0-9]+}}:", line)
    return line.replace(TEMP_DIRECTORY_PLACEHOLDER, "{{.*}}")
