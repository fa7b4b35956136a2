"""Computes the live-in values of each construct of a region tree."""

from __future__ import annotations

from ..ir import Function, Operand, Param, Value
from ..structure.trampoline import Task, run_trampoline
from ..structure.tree import Break, Code, Continue, If, Loop, Region, Repeat, Return, Switch

LiveValues = dict[str, str]
"""The type of each value that is used before it is defined."""


def compute_inputs(function: Function, root: Region) -> None:
    """Set `inputs` on each construct in `root`, the tree of `function`.

    Also remove the empty `Code` nodes, which were only insertion points for lazy expressions.
    """
    run_trampoline(_LivenessAnalysis(function).visit_region(root, [], None))


class _LivenessAnalysis:
    def __init__(self, function: Function) -> None:
        self.function = function

    def visit_region(
        self, region: Region, outputs: list[Param], loop: Loop | None
    ) -> Task[LiveValues]:
        region.nodes = [
            n for n in region.nodes if type(n) is not Code or n.block or n.synthetic_instructions
        ]
        live = self.visit_terminator(region, outputs, loop)
        for node in reversed(region.nodes):
            if isinstance(node, Code):
                self.visit_code(node, live)
                continue
            inner_live: LiveValues = {}
            for body in node.regions:
                inner_live |= yield self.visit_region(
                    body, node.outputs, node if type(node) is Loop else loop
                )
            if isinstance(node, Loop):
                _remove_definitions(inner_live, node.state)
                _add_uses(inner_live, node.state, node.initial)
            elif isinstance(node, If):
                _add_use(inner_live, "i1", node.condition)
            elif isinstance(node, Switch):
                _add_use(inner_live, node.type, node.value)
            node.inputs = [Operand(inner_live[value], value) for value in sorted(inner_live)]
            _remove_definitions(live, node.outputs)
            live |= inner_live
        return live

    def visit_terminator(
        self, region: Region, outputs: list[Param], loop: Loop | None
    ) -> LiveValues:
        live: LiveValues = {}
        end = region.end
        if isinstance(end, Return):
            for value in end.values:
                _add_use(live, self.function.return_type, value)
            return live
        if isinstance(end, Break):
            outputs = end.target.outputs
        elif isinstance(end, (Continue, Repeat)) and loop:
            outputs = loop.state
            if isinstance(end, Repeat):
                _add_use(live, "i1", end.condition)
                _add_uses(live, loop.outputs, end.outputs)
        _add_uses(live, outputs, end.values)
        return live

    def visit_code(self, node: Code, live: LiveValues) -> None:
        for instruction in reversed(node.instructions):
            live.pop(instruction.result or "", None)
            if not instruction.is_debug:
                live |= instruction.get_operand_types(self.function.module.has_typed_pointers)
        params = [param for param, _ in node.copies]
        _remove_definitions(live, params)
        _add_uses(live, params, [value for _, value in node.copies])


def _remove_definitions(live: LiveValues, params: list[Param]) -> None:
    for param in params:
        live.pop(param.name, None)


def _add_uses(live: LiveValues, params: list[Param], values: list[Value]) -> None:
    for param, value in zip(params, values, strict=False):
        _add_use(live, param.type, value)


def _add_use(live: LiveValues, type_: str, value: Value) -> None:
    if value and value[0] == "%":
        live[value] = type_
