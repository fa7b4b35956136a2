"""Test that a graph on which Graphviz fails does not prevent rendering the others."""

import pytest

from harness.drivers.tools import require_tool
from llvm_structurize.printers import graphviz

GRAPHS = [f"digraph {{ {name} }}\n" for name in ("first", "failing", "last")]


def test_each_graph_maps_to_its_svg():
    graphs = [f"digraph {{ n{n} }}\n" for n in range(250)]
    svg_by_graph = graphviz.render_graphs(require_tool("dot"), graphs)
    assert all(f">n{n}<" in svg_by_graph[graph] for n, graph in enumerate(graphs))


@pytest.mark.parametrize("failure", ["exit 1", "exec sleep 600"])
def test_graph_that_fails_or_times_out_is_omitted(tmp_path, monkeypatch, failure):
    dot = tmp_path / "dot"
    loop = f'case "$g" in *failing*) {failure};; esac; echo "<svg>$g</svg>"'
    dot.write_text(f"#!/bin/sh\nwhile read -r g; do {loop}; done\n")
    dot.chmod(0o755)
    monkeypatch.setattr(graphviz, "TIMEOUT_SECONDS", 2)
    assert graphviz.render_graphs(str(dot), GRAPHS) == {
        g: f"<svg>{g.strip()}</svg>" for g in GRAPHS[::2]
    }
