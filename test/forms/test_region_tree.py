"""Test the invariants of the public region tree, with a verifier that reads names from the IR
text."""

import copy
import pickle
import re

import pytest

from harness.drivers.tools import CASES, scaled
from harness.generators import shapes
from harness.oracles.measures import find_constructs, parse_first_function, walk_regions
from llvm_structurize import regions as tree

TEXTS = {path.stem: path.read_text() for path in sorted(CASES.glob("*.ll"))}
TEXTS |= {f"sample-{seed}": shapes.generate_sample(seed) for seed in range(scaled(80, 3000))}


def find_value_names(*texts):
    return set(re.findall(r"%[\w.]+", " ".join(filter(None, texts)))) - {"%pair.type"}


def get_param_names(params):
    return {param.name for param in params}


class ScopeVerifier:
    """A verifier of scoping. `verify_region` and `verify_construct` take the names in scope, and
    return those of them that are used."""

    def __init__(self, function):
        self.has_result = function.return_type != "void"
        self.defined = {name for _, name in function.arguments}

    def define_names(self, names):
        assert not names & self.defined, f"{names & self.defined} is defined twice"
        self.defined |= names
        return names

    def verify_region(self, region, outer, enclosing):
        in_scope, uses = set(outer), set()

        def record_uses(names):
            assert names <= in_scope, f"{names - in_scope} is out of scope"
            uses.update(names)

        for node in region.nodes:
            if not isinstance(node, tree.Code):
                record_uses(self.verify_construct(node, in_scope, enclosing))
                in_scope |= self.define_names(get_param_names(node.outputs))
                continue
            record_uses(find_value_names(*(value for _, value in node.copies)))
            in_scope |= self.define_names(get_param_names(param for param, _ in node.copies))
            for instruction in node.instructions:
                record_uses(find_value_names(instruction.text) - {instruction.result})
                in_scope |= self.define_names({instruction.result} - {None})
        record_uses(self.verify_terminator(region, enclosing))
        return uses & outer

    def verify_construct(self, node, in_scope, enclosing):
        if isinstance(node, tree.Loop):
            assert node.continue_target is None and len(node.initial) == len(node.state)
            uses, inside = (
                find_value_names(*node.initial),
                in_scope | self.define_names(get_param_names(node.state)),
            )
        else:
            uses = find_value_names(node.condition if isinstance(node, tree.If) else node.value)
            inside = in_scope
        for region in node.regions:
            uses |= self.verify_region(region, inside, [*enclosing, node]) & in_scope
        assert sorted(value for _, value in node.inputs) == sorted(uses)
        assert all(type_ for type_, _ in node.inputs)
        return uses

    def verify_terminator(self, region, enclosing):
        end, loops = region.end, [node for node in enclosing if isinstance(node, tree.Loop)]
        match end:
            case tree.Yield(values):
                assert not isinstance(enclosing[-1], tree.Loop)
                assert len(values) == len(enclosing[-1].outputs)
            case tree.Break(values):
                assert end.target is [node for node in enclosing if type(node) is not tree.If][-1]
                assert len(values) == len(end.target.outputs)
            case tree.Continue(values):
                assert len(values) == len(loops[-1].state)
            case tree.Repeat(values):
                assert region is loops[-1].body and len(values) == len(loops[-1].state)
                assert not end.condition or len(end.outputs) == len(loops[-1].outputs)
                return find_value_names(end.condition, *values, *end.outputs)
            case tree.Return(values):
                assert len(values) == self.has_result
            case _:
                assert isinstance(end, tree.Unreachable)
        return find_value_names(*end.values)


@pytest.fixture(scope="module", params=[False, True], ids=["no-jumps", "jumps"])
def jumps(request):
    return request.param


@pytest.fixture(scope="module")
def trees(jumps):
    functions = {name: parse_first_function(text) for name, text in TEXTS.items()}
    return [(name, f, tree.region_tree(f, jumps=jumps)) for name, f in functions.items()]


def test_values_and_exits_respect_their_scopes(trees):
    for name, function, root in trees:
        scopes = ScopeVerifier(function)
        try:
            scopes.verify_region(root, set(scopes.defined), [])
        except AssertionError as error:
            raise AssertionError(name) from error


def iterate_back_edges(region):
    """Yield the terminators in `region` that take the back edge of its enclosing loop."""
    if isinstance(region.end, tree.Continue | tree.Repeat):
        yield region.end
    for node in region.nodes:
        if isinstance(node, tree.If | tree.Switch):
            for arm in node.regions:
                yield from iterate_back_edges(arm)


def test_no_loop_state_is_invariant(trees):
    for name, _, root in trees:
        for loop in (node for node in find_constructs(root) if isinstance(node, tree.Loop)):
            for index, param in enumerate(loop.state):
                values = {end.values[index] for end in iterate_back_edges(loop.body)}
                assert values - {param.name, None}, (name, param)


def test_a_switch_has_one_default_and_no_value_twice(trees):
    for name, _, root in trees:
        for switch in (node for node in find_constructs(root) if isinstance(node, tree.Switch)):
            values = [value for case in switch.cases for value in case.values or ["default"]]
            assert "default" in values and len(set(values)) == len(values), name


def test_structured_exits_appear_only_with_jumps(trees, jumps):
    inner = {
        type(region.end) for _, _, root in trees for region, depth in walk_regions(root) if depth
    }
    exit_types = {tree.Break, tree.Continue, tree.Return}
    assert inner >= exit_types if jumps else inner == {tree.Yield, tree.Repeat}


@pytest.mark.parametrize("jumps", [False], indirect=True)
def test_without_jumps_nothing_is_cloned(trees):
    for name, function, root in trees:
        nodes = (node for region, _ in walk_regions(root) for node in region.nodes)
        blocks = [node.block.name for node in nodes if isinstance(node, tree.Code) and node.block]
        assert len(set(blocks)) == len(blocks), name
        assert ".copy" not in tree.format_regions(function), name


def test_the_function_is_not_changed(trees):
    for name, function, _ in trees:
        assert str(function.module) == TEXTS[name]


def test_a_deep_nest_needs_no_recursion(jumps):
    function = parse_first_function(shapes.generate("nested-loops", 2400, 0))
    root = tree.region_tree(function, jumps=jumps)
    assert max(depth for _, depth in walk_regions(root)) > 1100


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_a_tree_can_be_copied(clone):
    def summarize_tree(root):
        return [
            (depth, list(map(type, region.nodes)), type(region.end), region.end.values)
            for region, depth in walk_regions(root)
        ]

    root = tree.region_tree(parse_first_function(TEXTS["nested-loops-share-exit"]), jumps=True)
    assert summarize_tree(clone(root)) == summarize_tree(root)
    assert len(summarize_tree(root)) > 3
