"""Runs PyPI's `filecheck` in this process, which this module patches.

It compiles a regular expression for each check, which takes 85% of its time on generated checks.
So a literal `CHECK-NEXT` that matches exactly is accepted first. Everything else, and every
failure, is left to `filecheck`.
"""

from __future__ import annotations

import sys
from io import BytesIO, TextIOWrapper
from typing import Any

from filecheck.main import main
from filecheck.matcher import Matcher
from filecheck.ops import Literal

match_next_with_pattern = Matcher.match_immediately


def match_next(matcher: Any, check: Any) -> None:
    """Match `check` on the line after the position of `matcher`, and advance past the match."""
    text, search_range = matcher.file.content, matcher.file.range
    line_start = search_range.start + 1
    line_end = text.find("\n", line_start, search_range.end)
    if (
        line_end >= 0
        and not matcher.opts.match_full_lines
        and all(type(part) is Literal for part in check.uops)
        and text.endswith("".join(part.content for part in check.uops), line_start, line_end)
    ):
        matcher.file.move_to(line_end)  # `filecheck` too takes the last match on the line.
    else:
        match_next_with_pattern(matcher, check)


Matcher.match_immediately = match_next


def run_filecheck(argv: list[str], input_data: bytes) -> int:
    """Run `filecheck` with `argv` and with `input_data` as its stdin. Return its exit status."""
    stdin, sys.stdin = sys.stdin, TextIOWrapper(BytesIO(input_data))
    try:
        main(argv)
    except SystemExit as exit_request:
        return int(exit_request.code or 0)
    except Exception as error:  # It reports a wrong option or an unreadable file in this way.
        print(f"FileCheck: error: {error}", file=sys.stderr)
        return 1
    finally:
        sys.stdin = stdin
    return 0
