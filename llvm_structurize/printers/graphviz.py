"""Render graphs to SVG with Graphviz's `dot`, skipping those on which it fails or times out."""

from __future__ import annotations

import re
import shutil
import subprocess
from collections.abc import Iterable

from ..ir import StructurizeError

TIMEOUT_SECONDS = 20.0
"""The timeout for one run of `dot`, whose running time is superlinear in the graph's size."""

_BATCH_SIZE = 100
"""The number of graphs per run. Starting `dot` takes longer than rendering a typical function."""

_SVG_ELEMENT = re.compile(r"<svg\b.*?</svg>", re.DOTALL)
# IDs would collide between the SVG elements of one page, and the titles only repeat them.
_REDUNDANT_MARKUP = re.compile(r'<!--.*?-->|<title>.*?</title>|(?<=<g) id="\w+"', re.DOTALL)


def find_dot() -> str:
    """Return the path of `dot`, or raise `StructurizeError` if it is not on PATH."""
    path = shutil.which("dot")
    if path is None:
        raise StructurizeError(
            "pictures need Graphviz, and its program 'dot' is not on PATH; "
            "install it, as with 'apt install graphviz' or 'brew install graphviz'"
        )
    return path


def render_graphs(dot: str, graphs: Iterable[str]) -> dict[str, str]:
    """Return an `<svg>` element for each DOT text in `graphs`, rendered by the program `dot`.

    A graph on which `dot` fails or times out is omitted.
    """
    queue = list(dict.fromkeys(graphs))
    svg_by_graph: dict[str, str] = {}
    offset = 0
    while batch := queue[offset : offset + _BATCH_SIZE]:
        svgs = _render_batch(dot, batch)
        svg_by_graph.update(zip(batch, svgs, strict=False))
        # A graph is skipped only after it has failed as the first of a batch.
        offset += len(svgs) or 1
    return svg_by_graph


def _render_batch(dot: str, graphs: list[str]) -> list[str]:
    command = [dot, "-Tsvg", "-Gbgcolor=transparent", "-Gnslimit=20"]
    text = "".join(graphs).encode()
    try:
        output = subprocess.run(
            command, input=text, capture_output=True, timeout=TIMEOUT_SECONDS
        ).stdout
    except subprocess.TimeoutExpired as timeout:
        output = timeout.stdout or b""
    return [
        _REDUNDANT_MARKUP.sub("", svg)
        for svg in _SVG_ELEMENT.findall(output.decode(errors="replace"))
    ]
