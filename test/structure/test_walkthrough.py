"""Test that each listing in docs/architecture.md equals the output of its stage."""

import re

from harness.drivers.core import (
    BuilderFixture,
    build_state,
    format_block_order,
    format_function,
    get_block_name,
)
from harness.drivers.tools import ROOT
from harness.generators import shapes
from harness.oracles.invariants import check_pipelines, merge_modules
from llvm_structurize import parse_module, structurize
from llvm_structurize.forms.normalize import MERGE_EXITS
from llvm_structurize.pipeline.registry import PASSES
from llvm_structurize.regions import format_regions
from llvm_structurize.structure.builder import RegionTreeBuilder
from llvm_structurize.structure.config import FormFeatures
from llvm_structurize.structure.joins import JoinBuilder
from llvm_structurize.structure.terminators import TerminatorTranslator

PAGE = (ROOT / "docs" / "architecture.md").read_text()
EXAMPLE = re.search(r"```llvm\n(.*?)```", PAGE, re.DOTALL)[1]


def assert_in_page(lines):
    text = "\n".join(lines).strip()
    assert f"\n{text}\n```" in PAGE, text


def parse_example():
    return parse_module(EXAMPLE).function("find")


def normalize_example():
    state = build_state(parse_example(), FormFeatures(has_explicit_outputs=True))
    assert MERGE_EXITS.run(state)
    state.invalidate_analyses()
    return state


def test_parsed_ir():
    assert_in_page(format_function(parse_example()))


def test_normalization_block_order_and_ssa_repair():
    state = normalize_example()
    before = format_function(state.function)
    assert_in_page(line for line in before if line not in format_function(parse_example()))
    indices = [
        f"{index} {get_block_name(state.block_order, index)}"
        for index in range(len(state.block_order.blocks))
    ]
    assert_in_page([format_block_order(state.block_order), "", ", ".join(indices)])
    state.repair_ssa()
    assert_in_page(line for line in format_function(state.function) if line not in before)


def test_deferred_edges(monkeypatch):
    state, lines = normalize_example(), []
    state.repair_ssa()
    fixture = BuilderFixture(state)

    def trace_method(owner, method, describe):
        original = getattr(owner, method)

        def traced(self, *arguments):
            deferred = original(self, *arguments)
            line = f"{describe(*arguments):12}{fixture.format_edges(deferred)}"
            lines.append(line.replace("; ", "\n" + " " * 12))
            return deferred

        monkeypatch.setattr(owner, method, traced)

    trace_method(
        TerminatorTranslator,
        "translate_terminator",
        lambda preorder_index, block, insertion_point: block.name,
    )
    trace_method(JoinBuilder, "join_if_then", lambda *_: "(join)")
    trace_method(JoinBuilder, "join_edges", lambda *_: "(join)")
    RegionTreeBuilder(state).build_tree()
    assert_in_page(lines)


def test_region_tree():
    assert_in_page([format_regions(parse_example())])


def test_lowered_ir():
    output = structurize(EXAMPLE, "structurize-regions")
    assert_in_page(filter(None, output[output.index("define") :].splitlines()))


def test_example_form_preserves_behavior(monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.setitem(PASSES, "plain-c", None)  # Unregisters the pass at teardown.
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], {})
    module = merge_modules(
        {
            f"seed{seed}": shapes.generate_sample(seed, blocks=20, corner_cases=True)
            for seed in range(8)
        }
    )
    check_pipelines(module, ["plain-c"])
