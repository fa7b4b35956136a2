"""Runs one stage of the structurizer on a sketched graph, and formats its state as text.

block order  entry(head(body ^ exit))      children in parentheses, ^ for a virtual latch
expression   phi(true, !%c, _)             _ is an undef incoming value, or any unused one
edge set     a if %c; b(%x) if !%c         flags, or `a b by %selector with i32 %slot`
function     b: %w = add %v, 1 -> c(%w) d  one line per block, with parameters and edges
"""

import re

from harness.generators.sketch import build_outline
from llvm_structurize import parse_module
from llvm_structurize.forms.normalize import INITIAL_PASSES
from llvm_structurize.structure import expressions
from llvm_structurize.structure.builder import RegionTreeBuilder
from llvm_structurize.structure.config import FormFeatures, Limits, Ordering
from llvm_structurize.structure.deferred_edges import DeferredEdge, FlagEdgeSet
from llvm_structurize.structure.insertion_point import OpenRegion
from llvm_structurize.structure.state import StructurizerState


def build_function(description, **code):
    """Return the function for the sketch `description`.

    `code` maps a block's name to its instructions, separated by `;`. The other blocks are empty.
    """
    text = build_outline(description, work="")
    for name, lines in code.items():
        assert f"\n{name}:\n" in text, name
        body = "".join(f"  {line.strip()}\n" for line in lines.split(";"))
        text = text.replace(f"\n{name}:\n", f"\n{name}:\n{body}")
    return parse_module(text).function("f")


def build_state(function, features=None, ordering=None, limits=None):
    """Return the state of `function` after the normalization passes that every form runs first."""
    state = StructurizerState(
        function, features or FormFeatures(), ordering or Ordering(), limits or Limits()
    )
    for normalization_pass in INITIAL_PASSES:
        if normalization_pass.run(state):
            state.invalidate_analyses()
    return state


def get_block_name(block_order, index):
    block = block_order.blocks[index]
    return block.name if block else "^"


def format_block_order(block_order, root=0):
    children = [child for child, parent in enumerate(block_order.parent) if parent == root]
    subtrees = " ".join(format_block_order(block_order, child) for child in children)
    return get_block_name(block_order, root) + _parenthesize([subtrees] if subtrees else [])


def format_expression(expression):
    if not isinstance(expression, expressions.LazyExpression):
        return expression or "_"
    if isinstance(expression, expressions.BranchCondition):
        return "!" * expression.is_negated + expression.value
    if isinstance(expression, expressions.Phi):
        if not expression.inputs:
            return "!" + format_expression(expression.negation)
        return "phi" + _parenthesize(map(format_expression, expression.inputs))
    patterns = {
        expressions.Not: "!{0}",
        expressions.And: "({0} & {1})",
        expressions.Or: "({0} | {1})",
        expressions.Compare: "({0} {expression.predicate} {expression.constant})",
        expressions.Offset: "({0} - {expression.constant})",
        expressions.Select: "({0} ? {1} : {2})",
    }
    return patterns[type(expression)].format(
        *map(format_expression, expression.operands), expression=expression
    )


def format_function(function):
    """Return one line for each block of `function`, without types."""
    lines = []
    for block in function.blocks:
        words = [block.name + _parenthesize(param.name for param in block.params) + ":"]
        code = "; ".join(instruction.text for instruction in block.instructions)
        words += [re.sub(r"\bi\d+ ", "", code)] * bool(code)
        if block.successors:
            words.append("->")
        elif block.terminator.value:
            words += ["->", "ret", block.terminator.value]
        words += [
            e.target.name + _parenthesize(map(format_expression, e.args))
            for e in block.terminator.edges
        ]
        lines.append(" ".join(words))
    return lines


def _parenthesize(items):
    text = ", ".join(items)
    return f"({text})" if text else ""


class BuilderFixture:
    """The components of a builder before it runs. Indexing by block name gives a preorder index."""

    def __init__(self, state):
        builder = RegionTreeBuilder(state)
        self.function, self.block_order = state.function, builder.block_order
        self.cursor, self.expressions, self.emitter = (
            builder.cursor,
            builder.expressions,
            builder.materializer,
        )
        self.joins, self.edges = builder.joins, builder.terminators
        self.region = OpenRegion()

    def __getitem__(self, name):
        return next(
            index for block, index in self.block_order.preorder_index.items() if block.name == name
        )

    def mark_point(self, region=None):
        return self.cursor.create_insertion_point(region or self.region)

    def build_flag_edges(self, **edges):
        """Return flag edges.

        `edges` maps each target's name to its condition and then its arguments.
        """
        items = sorted((self[name], operands) for name, operands in edges.items())
        return FlagEdgeSet(
            [DeferredEdge(target, operands[0], list(operands[1:])) for target, operands in items]
        )

    def defer_successors(self, name):
        """Return the deferred edges after the terminator of the block `name`."""
        return self.edges.translate_terminator(
            self[name], self.block_order.get_block(self[name]), self.mark_point()
        )

    def format_edges(self, edge_set):
        if edge_set is None:
            return "none"
        if isinstance(edge_set, FlagEdgeSet):
            return "; ".join(map(self._format_edge, edge_set.edges))
        names = " ".join(
            get_block_name(self.block_order, target) for target in sorted(edge_set.target_indices)
        )
        slots = [
            f"{slot.type} {format_expression(edge_set.slots[slot])}"
            for slot in sorted(edge_set.slots)
        ]
        return (
            f"{names} by {format_expression(edge_set.selector)}"
            + " with " * bool(slots)
            + ", ".join(slots)
        )

    def _format_edge(self, edge):
        condition = "" if edge.condition == "true" else f" if {format_expression(edge.condition)}"
        arguments = _parenthesize(map(format_expression, edge.args))
        return get_block_name(self.block_order, edge.target) + arguments + condition


def build_deferred_targets(features=None):
    """Return a `BuilderFixture` with targets a to h at indices 1 to 8.

    Only e, f and g have a parameter.
    """
    function = build_function(
        "entry -> a b c d e f g h; a; b; c; d; e; f; g; h",
        e="%e.x = phi i32 [ 0, %entry ]",
        f="%f.x = phi i32 [ 0, %entry ]",
        g="%g.x = phi i64 [ 0, %entry ]",
    )
    return BuilderFixture(build_state(function, features))
