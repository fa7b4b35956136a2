"""Print a scope nest in the format of DXC's `-scopenestinfo`."""

from __future__ import annotations

import sys

from ..ir import Function
from ..verify.scopenest import walk_scopes

MAX_INDENT = 64
"""The maximum indentation level, which keeps the output linear in the size of the function."""


def format_scopenest(function: Function) -> str:
    lines = ["ScopeNestInfo:"]
    level = 0

    def append_line(text: str, outdent: int = 0) -> None:
        lines.append("    " * min(level - outdent, MAX_INDENT) + text)

    for kind, block in walk_scopes(function):
        if kind.endswith("_End"):
            level -= 1
            append_line("@" + kind)
        if block:
            append_line(block.name)
        if kind != "Body" and not kind.endswith("_End"):
            append_line("@" + kind, kind in ("If_Else", "Switch_Case"))
        level += kind.endswith("_Begin")
    return "\n".join(lines) + "\n"


def print_scopenest(function: Function) -> bool:
    """Print the scope nest, as DXC does."""
    sys.stderr.write(format_scopenest(function))
    return False
