"""Regenerates the README's figure: `python docs/draw_example.py [FILE.svg]`."""

import re
import sys
from pathlib import Path

from llvm_structurize import register_pass, structurize
from llvm_structurize.printers.dot import format_dot
from llvm_structurize.printers.graphviz import find_dot, render_graphs
from llvm_structurize.printers.listing import copy_and_reparse, list_blocks

SEARCH = """
declare void @log(i32)

define i32 @search(i32 %key, i32 %size) {
entry:
  br label %probe
probe:
  %i = phi i32 [ 0, %entry ], [ %next, %step ]
  %hit = icmp eq i32 %i, %key
  br i1 %hit, label %found, label %step
step:
  call void @log(i32 0)
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %size
  br i1 %more, label %probe, label %missing
found:
  call void @log(i32 %i)
  ret i32 %i
missing:
  call void @log(i32 -1)
  ret i32 -1
}
"""
# A white background keeps the figure readable on a dark page.
FIGURE = """\
<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" \
viewBox="0 0 {width} {height}" role="img">
<title>A loop with two exits, before and after structurizecfg</title>
<rect x="1" y="1" width="{inner_width}" height="{inner_height}" rx="10" fill="#fff" stroke="#ccd"/>
{panels}
</svg>
"""
HEADING = (
    '<text x="{}" y="30" text-anchor="middle" font-family="sans-serif" font-size="15">{}</text>'
)
COLUMN_WIDTH, TOP_MARGIN = 280, 44


def render_example():
    graphs = []

    @register_pass("draw")
    def record_graph(function):
        graphs.append(format_dot(list_blocks(*copy_and_reparse(function)), only=True))
        return False

    structurize(SEARCH, "draw,structurizecfg,draw")
    svg_by_graph = render_graphs(find_dot(), graphs)
    return [svg_by_graph[graph] for graph in graphs]


def compose_figure(svg_graphs):
    size = re.compile(r'width="(\d+)pt" height="(\d+)pt"')
    height = TOP_MARGIN + 12 + max(int(size.search(svg)[2]) for svg in svg_graphs)
    panels = []
    for index, heading in enumerate(["Before", "After structurizecfg"]):
        geometry = (
            rf'x="{index * COLUMN_WIDTH}" y="{TOP_MARGIN}" width="{COLUMN_WIDTH}" height="\2"'
        )
        panels += [
            HEADING.format((index + 0.5) * COLUMN_WIDTH, heading),
            size.sub(geometry, svg_graphs[index]),
        ]
    width = 2 * COLUMN_WIDTH
    return FIGURE.format(
        width=width,
        height=height,
        inner_width=width - 2,
        inner_height=height - 2,
        panels="\n".join(panels).replace("Courier,monospace", "Menlo,Consolas,monospace"),
    )


if __name__ == "__main__":
    output_path = (
        Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).with_name("before-after.svg")
    )
    output_path.write_text(compose_figure(render_example()))
