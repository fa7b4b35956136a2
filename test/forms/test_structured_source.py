"""Test that code from a source without `goto` gains no flag and no selector.

A flag or a selector is detected as a branch condition that the input does not have, regardless of
its name.
"""

import re

import pytest

from harness.drivers.tools import scaled
from harness.generators import shapes
from harness.oracles.measures import find_constructs, parse_first_function
from llvm_structurize import structurize
from llvm_structurize.regions import If, Switch, region_tree

FORMS = ("scopenested", "spirv-structurizer", "tree")
SEEDS = range(scaled(40, 1000))


def get_conditions(function):
    terminators = (block.terminator for block in function.blocks)
    return {terminator.value for terminator in terminators if len(terminator.edges) > 1}


def find_new_conditions(text, form):
    if form == "tree":
        nodes = find_constructs(region_tree(parse_first_function(text), jumps=True))
        tested = {node.condition for node in nodes if isinstance(node, If)}
        tested |= {node.value for node in nodes if isinstance(node, Switch)}
    else:
        tested = get_conditions(parse_first_function(structurize(text, form)))
    return {re.sub(r"\.copy\d*", "", value) for value in tested} - get_conditions(
        parse_first_function(text)
    )


def find_seeds_with_flags(form, is_exempt=lambda properties, text: False, **features):
    conditions_by_seed = {}
    for seed in SEEDS:
        arguments = ("structured", 10 + seed % 8 * 10, seed)
        text = shapes.generate(*arguments, **features)
        if not is_exempt(shapes.describe_source(*arguments, **features), text):
            conditions_by_seed[seed] = find_new_conditions(text, form)
    assert len(conditions_by_seed) > len(SEEDS) / 8
    return {seed: new for seed, new in conditions_by_seed.items() if new}


@pytest.mark.parametrize("form", FORMS)
def test_single_exit_loops_need_no_flag(form):
    assert find_seeds_with_flags(form, loop_exits=False, step_continues=False) == {}


@pytest.mark.parametrize("form", FORMS)
def test_continue_to_a_latch_without_calls_needs_no_flag(form):
    def is_exempt(properties, text):
        """Exempt do-while loops with a switch: a clone of the loop's test exits the loop, which the
        tree cannot do from inside a switch."""
        return (
            form == "tree" and properties.step_continue and "do.cond" in text and "switch" in text
        )

    assert find_seeds_with_flags(form, is_exempt, loop_exits=False, effects="store") == {}


@pytest.mark.parametrize("form", FORMS)
def test_only_multiple_exits_and_continues_need_a_flag(form):
    assert (
        find_seeds_with_flags(
            form, lambda properties, _: properties.multi_exit_loop or properties.step_continue
        )
        == {}
    )


@pytest.mark.parametrize("form", FORMS)
def test_flags_of_unstructured_code_are_detected(form):
    assert find_new_conditions(shapes.generate("irreducible", 30, 0), form)
