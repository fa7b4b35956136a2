"""Print a function with its divergent values and branches annotated."""

from __future__ import annotations

import sys

from ..analysis.uniformity import Uniformity
from ..ir import Function
from .listing import copy_and_reparse, get_block_lines

_DIVERGENT_PREFIX = "  DIVERGENT: "


def format_uniformity(function: Function) -> str:
    _, reparsed = copy_and_reparse(function)
    reparsed.module = function.module  # The original module has the triple and the declarations.
    uniformity = Uniformity(reparsed)
    lines = [f"Uniformity of @{reparsed.name}:"]

    def append_line(is_divergent: bool, text: str) -> None:
        first, *rest = text.splitlines()
        lines.append((_DIVERGENT_PREFIX if is_divergent else " " * len(_DIVERGENT_PREFIX)) + first)
        lines.extend(" " * len(_DIVERGENT_PREFIX) + line for line in rest)

    for type_, name in reparsed.arguments:
        append_line(uniformity.is_divergent(name), f"{type_} {name}")
    for block in reparsed.blocks:
        comment = "  ; under a divergent branch" if uniformity.is_controlled(block) else ""
        lines.append(f"{block.name}:{comment}")
        values = [
            *(param.name for param in block.params),
            *(instruction.result for instruction in block.instructions),
        ]
        divergence = [*map(uniformity.is_divergent, values), uniformity.is_divergent_branch(block)]
        for is_divergent, text in zip(divergence, get_block_lines(reparsed, block), strict=True):
            append_line(is_divergent, text)
    return "\n".join(lines) + "\n"


def print_uniformity(function: Function) -> bool:
    """Print the function with its divergent values and branches marked."""
    sys.stderr.write(format_uniformity(function))
    return False
