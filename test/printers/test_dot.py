"""Test `dot-cfg` by parsing its files with Graphviz."""

import json
import subprocess

import pytest

from harness.drivers.tools import CASES, require_tool
from llvm_structurize import StructurizeError, parse_module, spirv_merges, structurize

LOOPS = (CASES / "nested-loops-share-exit.ll").read_text()


@pytest.fixture(autouse=True)
def output_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read_graph(path):
    """Return the nodes of the DOT file `path` by their first line, and its edges as (source,
    target, label)."""
    graph = json.loads(subprocess.check_output([require_tool("dot"), "-Tjson", path]))
    for node in graph["objects"]:
        node["text"] = [op["text"] for op in node["_ldraw_"] if op["op"] == "T"]
    names = [node["text"][0] for node in graph["objects"]]
    edges = {
        (names[edge["tail"]], names[edge["head"]], edge.get("label", "").strip())
        for edge in graph.get("edges", ())
    }
    return dict(zip(names, graph["objects"], strict=True)), edges


def test_dot_cfg_writes_the_graph_and_preserves_the_ir(capsys):
    assert structurize(LOOPS, "dot-cfg") == LOOPS
    assert capsys.readouterr().err == "Writing '.f.dot'...\n"
    nodes, edges = read_graph(".f.dot")
    assert nodes["note:"]["text"][2].strip() == "call void @emit(i32 %marked)"
    assert {("col:", "out:", "T"), ("col:", "probe:", "F"), ("note:", "out:", "")} < edges
    assert (len(nodes), len(edges)) == (8, 11)


def test_added_blocks_are_dashed():
    new = parse_module(structurize(LOOPS, "structurizecfg,dot-cfg<only>")).function("f")
    old = parse_module(LOOPS).function("f")
    added = {name for name, node in read_graph(".f.dot")[0].items() if "dashed" in node["style"]}
    assert added == {b.name for b in new.blocks} - {b.name for b in old.blocks} != set()


def test_branch_kinds_are_annotated():
    structurize(LOOPS, "scopenested,dot-cfg<only>")
    assert read_graph(".f.dot")[0]["dx.LoopLatch"]["text"] == ["dx.LoopLatch", "[LoopBackEdge]"]


def test_divergent_branches_are_annotated_if_the_target_is_known():
    text = """define void @f(i1 %lane, i1 inreg %all) {
        e: br i1 %all, label %d, label %x
        d: br i1 %lane, label %y, label %x
        x: ret void
        y: ret void }"""
    for triple, expected in ("amdgcn-amd-amdhsa", {"d"}), ("", set()):
        structurize(f'target triple = "{triple}" {text}', "dot-cfg<only>")
        nodes = read_graph(".f.dot")[0]
        assert {name for name in nodes if "[divergent]" in nodes[name]["text"]} == expected


def test_merge_calls_are_annotated():
    output = structurize(LOOPS, "spirv-structurizer,dot-cfg<only>")
    merges = spirv_merges(parse_module(output).function("f"))
    nodes, edges = read_graph(".f.dot")
    assert nodes["row"]["text"] == ["row", "[LoopMerge]"]
    assert {e[:2] for e in edges if e[2] == "merge"} == {
        (m.header.name, m.merge.name) for m in merges
    }
    assert sum(label == "continue" for _, _, label in edges) == 2


def test_cases_with_one_successor_share_an_edge():
    switch = "switch i8 %a, label %d [ i8 1, label %x i8 2, label %x ]"
    structurize(f"define void @f(i8 %a) {{ e: {switch} x: ret void d: ret void }}", "dot-cfg<only>")
    assert read_graph(".f.dot")[1] == {("e", "d", "def"), ("e", "x", "1,2")}


@pytest.mark.parametrize("name", ['"a\\22b\\5CN"', '"<b>&amp;{x|y}"', "n" * 800])
def test_block_names_are_escaped(name):
    structurize(f"define void @f() {{ {name}: ret void }}", "dot-cfg")
    (node,) = read_graph(".f.dot")[0].values()
    assert "".join(node["text"]) == name + ":  ret void"


def test_each_function_gets_a_unique_file_in_the_working_directory(tmp_path):
    names = ["0", '"0"', '"../up"', '"a/b"', '"a%2Fb"', "a_b", "A_B", "n" * 400, "n" * 401, '"é"']
    structurize("".join(f"define void @{n}() {{ ret void }}\n" for n in names), "dot-cfg")
    paths = list(tmp_path.iterdir())
    assert len({path.name.lower() for path in paths}) == len(names)
    assert all(read_graph(path)[0] for path in paths)


def test_prefix_and_match(tmp_path):
    text = "define void @one() { ret void } define void @two() { ret void }"
    structurize(text, "dot-cfg<prefix=old;match=tw>")
    assert [path.name for path in tmp_path.iterdir()] == ["old.two.dot"]
    with pytest.raises(StructurizeError, match=r"cannot write 'no/such\.one\.dot'"):
        structurize(text, "dot-cfg<prefix=no/such>")
