"""Write a self-contained HTML page that shows each function before and after the pipeline.

Each function is an inert `<template>`, and the page's script displays one at a time, so the
browser's layout cost does not depend on the number of functions.
"""

from __future__ import annotations

from collections.abc import Callable
from html import escape
from importlib.resources import files
from string import Template

from ..ir import Function
from ..pipeline.runner import Observer
from .changes import LineStatus, classify_lines
from .dot import format_dot
from .graphviz import find_dot, render_graphs
from .listing import ListedBlock, copy_and_reparse, list_blocks
from .nest import find_nest

_MAX_GRAPH_SIZE = 600
"""The maximum block count and edge count of a rendered graph. Larger graphs take `dot` minutes, and
are unreadable."""


class Report(Observer):
    """An observer of a run's functions. `finish` passes their HTML page to `write`."""

    def __init__(self, title: str, write: Callable[[str], object]) -> None:
        self.dot = find_dot()
        self.title = title
        self.write = write
        self.function_pairs: list[tuple[Function, Function]] = []

    def before_function(self, function: Function) -> None:
        self.original = function.copy()

    def after_function(self, function: Function) -> None:
        # Rendering waits for `finish`, when LLVM has verified the output of the passes.
        self.function_pairs.append((self.original, function))

    def finish(self) -> None:
        entries = [_FunctionEntry(*pair) for pair in self.function_pairs]
        graphs = [snapshot.dot_text for entry in entries for snapshot in entry.snapshots.values()]
        svg_by_graph = render_graphs(self.dot, filter(None, graphs))
        changed_count = sum(entry.is_changed for entry in entries)
        page = Template(_read_asset("report.html")).substitute(
            title=_escape_html(self.title),
            style=_read_asset("report.css"),
            script=_read_asset("report.js"),
            summary=f"{changed_count} of {len(entries)} functions changed",
            links="\n".join(entry.render_link(index) for index, entry in enumerate(entries)),
            functions="\n".join(
                entry.render_template(index, svg_by_graph) for index, entry in enumerate(entries)
            ),
        )
        self.write(page)


class _Snapshot:
    """A function before or after the pipeline."""

    def __init__(self, function: Function) -> None:
        self.function, self.reparsed = copy_and_reparse(function)
        self.blocks = list_blocks(self.function, self.reparsed)
        for block, listed in zip(self.function.blocks, self.blocks, strict=True):
            if listed.name != block.name:
                listed.annotations.insert(0, f"was {block.name}")
        self.sizes = self.function.compute_sizes()
        is_small = len(self.blocks) <= _MAX_GRAPH_SIZE >= sum(len(b.edges) for b in self.blocks)
        self.dot_text = format_dot(self.blocks, only=True) if is_small else ""

    def render_graph_panel(self, heading: str, svg_by_graph: dict[str, str]) -> str:
        reason = "Graphviz could not lay this graph out" if self.dot_text else "Too large to draw"
        svg = svg_by_graph.get(self.dot_text) or f'<p class="note">{reason}. Its text is below.</p>'
        sizes = ", ".join(_format_count(size, metric) for metric, size in self.sizes.items())
        return _render_panel("graph", f"{heading} <small>{sizes}</small>", svg)

    def render_code_panel(self, heading: str, original: _Snapshot) -> str:
        statuses = classify_lines(original.function, self.function)
        blocks = [
            _render_block(index, block.name, listed, statuses[block])
            for index, (block, listed) in enumerate(
                zip(self.function.blocks, self.blocks, strict=True)
            )
        ]
        return _render_panel("code", f"{heading} <small>text</small>", "".join(blocks))

    def render_nest_panel(self) -> str:
        # The reparsed function has the output's value numbers, but not the module's metadata.
        self.reparsed.module = self.function.module
        nest = find_nest(self.reparsed)
        if nest is None:
            return _render_panel("nest", "Nest", '<p class="note">This function is in no form.</p>')
        heading = f"Nest <small>{nest.form} form</small>"
        return _render_panel("nest", heading, f"<pre>{_escape_html(nest.text)}</pre>")


class _FunctionEntry:
    def __init__(self, before: Function, after: Function) -> None:
        self.name = _escape_html("@" + after.name)
        self.is_changed = str(before.copy()) != str(after.copy())
        self.old = _Snapshot(before)
        self.new = _Snapshot(after) if self.is_changed else self.old
        self.snapshots = {"Before": self.old, "After": self.new}
        if not self.is_changed:
            self.snapshots = {"Before and after": self.old}
        self.size_deltas = {
            metric: size - self.old.sizes[metric] for metric, size in self.new.sizes.items()
        }

    def render_link(self, index: int) -> str:
        growth = self.size_deltas["instructions"]
        badge = f"<b>{growth:+}</b>" if self.is_changed else ""
        attributes = f'href="#f{index}" title="{self.name}" data-growth="{growth}"'
        status = "changed" if self.is_changed else "unchanged"
        return f'<a class="{status}" {attributes}><span>{self.name}</span>{badge}</a>'

    def render_template(self, index: int, svg_by_graph: dict[str, str]) -> str:
        added = ", ".join(
            _format_count(size, metric, "+") for metric, size in self.size_deltas.items()
        )
        panels = [
            snapshot.render_graph_panel(heading, svg_by_graph)
            for heading, snapshot in self.snapshots.items()
        ]
        panels.append(self.new.render_nest_panel())
        panels += [
            snapshot.render_code_panel(heading, self.old)
            for heading, snapshot in self.snapshots.items()
        ]
        return (
            f'<template id="f{index}"><h2>{self.name}</h2>'
            f'<p class="growth">{added if self.is_changed else "Unchanged"}</p>'
            f'<div class="panels columns-{len(self.snapshots)}">{"".join(panels)}</div></template>'
        )


def _render_block(index: int, identity: str, block: ListedBlock, statuses: list[LineStatus]) -> str:
    tags = {"added": "<ins>  {}</ins>", "edited": "<mark>  {}</mark>", "kept": "  {}"}
    annotations = "".join(f" <i>[{name}]</i>" for name in block.annotations)
    lines = [
        tags[status].format(_escape_html(line))
        for status, line in zip(statuses, block.lines, strict=True)
    ]
    text = "\n".join([f"<b>{_escape_html(block.name)}:</b>{annotations}", *lines])
    classes = f"b{index}{' added' * block.is_added}"
    return f'<pre class="{classes}" data-block="{_escape_html(identity)}">{text}</pre>'


def _render_panel(kind: str, heading: str, contents: str) -> str:
    return f'<section class="{kind}"><h3>{heading}</h3><div tabindex="0">{contents}</div></section>'


def _format_count(size: int, plural: str, sign: str = "") -> str:
    return f"{size:{sign},} {plural[:-1] if abs(size) == 1 else plural}"


def _escape_html(text: str) -> str:
    """Escape `text` for HTML, replacing any surrogates from a file name that is not UTF-8."""
    return escape(text.encode(errors="replace").decode())


def _read_asset(name: str) -> str:
    return files("llvm_structurize.printers").joinpath(name).read_text(encoding="utf-8")
