"""Write the CFG in Graphviz's DOT language. This implements the pass `dot-cfg`.

Blocks that a pass added are filled and dashed. Branch kinds and merge calls follow the block's name
in brackets, and dotted edges point to merge blocks and continue targets.
"""

from __future__ import annotations

import sys
from collections import Counter
from weakref import WeakKeyDictionary

from ..ir import Function, Module, StructurizeError
from .listing import ListedBlock, ListedEdge, copy_and_reparse, list_blocks

_MAX_LINE_LENGTH = 100
_MAX_NAME_LENGTH = 36
_MAX_STEM_LENGTH = 160
"""File systems limit a name to 255 bytes, which must also include the prefix."""

_ADDED_NODE_ATTRIBUTES = (
    ', class="{} added", style="filled,rounded,dashed", fillcolor="#ffe2a8", color="#a85f00"'
)
_MERGE_EDGE_ATTRIBUTES = (
    ', class="declared", style=dotted, color="#3573c9", fontcolor="#3573c9", weight=0'
)
_DEFAULT_ATTRIBUTES = """\
  graph [fontname="Courier", nodesep=0.3, ranksep=0.3];
  node [fontname="Courier", fontsize=11, shape=box, style="filled,rounded", fillcolor="#f3f5f8",
        height=0.3, margin="0.12,0.05"];
  edge [fontname="Courier", fontsize=10, arrowsize=0.7];"""

_lowercase_name_counts: WeakKeyDictionary[Module, Counter[str]] = WeakKeyDictionary()


def write_dot(function: Function, *, only: bool = False, prefix: str = "", match: str = "") -> bool:
    """Write the control-flow graph to .NAME.dot, for Graphviz.

    `only` omits the instructions, `prefix` is prepended to the file name, and `match` selects the
    functions whose name contains it.
    """
    if match in function.name:
        path = f"{prefix}.{_get_file_stem(function)}.dot"
        title = f"CFG for '{function.name}' function"
        text = format_dot(list_blocks(*copy_and_reparse(function)), title=title, only=only)
        print(f"Writing '{path}'...", file=sys.stderr)
        try:
            with open(path, "w", encoding="utf-8") as file:
                file.write(text)
        except OSError as error:
            raise StructurizeError(f"cannot write '{path}': {error.strerror}") from None
    return False


def format_dot(blocks: list[ListedBlock], *, title: str = "", only: bool = False) -> str:
    """Return the DOT text for `blocks`. Block N is the node `bN`, which is also its SVG class."""
    lines = ["digraph CFG {", _DEFAULT_ATTRIBUTES]
    if title:
        lines.append(f'  label="{_format_multiline_label([title])}";')
    for index, block in enumerate(blocks):
        style = (
            _ADDED_NODE_ATTRIBUTES.format(f"b{index}") if block.is_added else f', class="b{index}"'
        )
        lines.append(f'  b{index} [label="{_format_node_label(block, only)}"{style}];')
    lines += [
        _format_edge(index, edge) for index, block in enumerate(blocks) for edge in block.edges
    ]
    return "\n".join([*lines, "}\n"])


def _format_node_label(block: ListedBlock, only: bool) -> str:
    annotations = [f"[{name}]" for name in block.annotations]
    if only:
        return "\\n".join(
            _escape_label(_truncate_name(text)) for text in (block.name, *annotations)
        )
    code = [line for text in block.lines for line in f"  {text}".splitlines()]
    return _format_multiline_label([" ".join([f"{block.name}:", *annotations]), *code])


def _format_edge(source: int, edge: ListedEdge) -> str:
    label = f'label=" {_escape_label(_truncate_name(edge.label))}"' if edge.label else ""
    style = _MERGE_EDGE_ATTRIBUTES if edge.is_merge_annotation else ""
    return f"  b{source} -> b{edge.target} [{label}{style}];"


def _format_multiline_label(lines: list[str]) -> str:
    """Return `lines` left-aligned and wrapped. Graphviz rejects lines of over 16,384 characters."""
    chunks = (
        line[offset : offset + _MAX_LINE_LENGTH]
        for line in lines
        for offset in range(0, len(line), _MAX_LINE_LENGTH)
    )
    return "".join(_escape_label(chunk) + "\\l" for chunk in chunks)


def _truncate_name(text: str) -> str:
    return (
        text if len(text) <= _MAX_NAME_LENGTH else f"{text[: _MAX_NAME_LENGTH - 13]}...{text[-10:]}"
    )


def _escape_label(text: str) -> str:
    """Escape `text`, since Graphviz expands both backslash escapes and HTML entities in labels."""
    text = "".join(c if c.isprintable() else " " for c in text)
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")


def _get_file_stem(function: Function) -> str:
    """Return a file stem for `function` that is unique in its module, even if case is ignored."""
    # Imported lazily: every run imports this module, and these two are slow to import.
    from hashlib import sha256
    from urllib.parse import quote

    module = function.module
    if module not in _lowercase_name_counts:
        _lowercase_name_counts[module] = Counter(
            module.get_function_name(d).lower() for d in module.definitions
        )
    stem = quote(function.name, safe="$")
    if len(stem) <= _MAX_STEM_LENGTH and _lowercase_name_counts[module][function.name.lower()] == 1:
        return stem
    # `quote` escapes "+", so this cannot collide with a stem that has no hash.
    return f"{stem[:_MAX_STEM_LENGTH]}+{sha256(stem.encode()).hexdigest()[:16]}"
