"""Test the script that renders the README's image."""

import subprocess
import sys
from xml.etree import ElementTree

from harness.drivers.tools import ROOT, require_tool

SVG = "{http://www.w3.org/2000/svg}"


def test_only_the_output_graph_has_flow_blocks(tmp_path):
    require_tool("dot")
    output_path = tmp_path / "picture.svg"
    subprocess.run([sys.executable, ROOT / "docs" / "draw_example.py", output_path], check=True)
    before, after = (
        {text.text for text in graph.iter(SVG + "text")}
        for graph in ElementTree.parse(output_path).getroot().findall(SVG + "svg")
    )
    assert "probe" in before & after and "Flow" in after - before
