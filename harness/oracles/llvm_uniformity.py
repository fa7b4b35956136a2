"""Runs LLVM 22's uniformity analysis on a module."""

import re
import subprocess
from typing import NamedTuple

from harness.drivers.tools import require_tool

_NAME = r'(?:"[^"]*"|[-\w$.]+)'
_FUNCTION = re.compile(r"^UniformityInfo for function '(.*)':$", re.MULTILINE)
_ARGUMENT = re.compile(rf"^  DIVERGENT: \S.* (%{_NAME})$", re.MULTILINE)
_VALUE = re.compile(rf"^  DIVERGENT: +(%{_NAME}) = ", re.MULTILINE)
_BLOCK = re.compile(r"^BLOCK %?(.*)$", re.MULTILINE)
_BRANCH = re.compile(r"^TERMINATORS\n  DIVERGENT: +(?:br i1|switch)", re.MULTILINE)


class DivergenceInfo(NamedTuple):
    values: set
    branches: set  # The names of the blocks that they terminate.


def find_divergence(module, cpu="gfx90a"):
    """Map the name of each function of `module` to its `DivergenceInfo` on `cpu`."""
    command = [
        require_tool("opt-22"),
        f"-mcpu={cpu}",
        "-passes=print<uniformity>",
        "-disable-output",
    ]
    report = subprocess.run(command, input=module, text=True, capture_output=True, check=True)
    _, *parts = _FUNCTION.split(report.stderr)
    return {name: _parse_report(text) for name, text in zip(parts[::2], parts[1::2], strict=True)}


def _parse_report(text):
    header, *parts = _BLOCK.split(text)
    blocks = zip(parts[::2], parts[1::2], strict=True)
    return DivergenceInfo(
        {*_ARGUMENT.findall(header), *_VALUE.findall(text)},
        {name for name, listing in blocks if _BRANCH.search(listing)},
    )
