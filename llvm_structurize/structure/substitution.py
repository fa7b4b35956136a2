"""Replace values throughout a finished region tree."""

from __future__ import annotations

from ..ir import Function, Value
from .tree import Code, If, Label, Region, Repeat, Switch, collect_regions


def substitute_values(function: Function, root: Region, mapping: dict[str, str]) -> None:
    """Apply `mapping` to every operand in the tree at `root`.

    The instructions of the input's blocks are not updated. The caller must do that.
    """
    for region in collect_regions(root):
        end = region.end
        _replace_values(end.values, mapping)
        if isinstance(end, Repeat):
            end.condition = end.condition and mapping.get(end.condition, end.condition)
            _replace_values(end.outputs, mapping)
        for node in region.nodes:
            if isinstance(node, Code):
                if node.copies:
                    node.copies = [
                        (param, value and mapping.get(value, value)) for param, value in node.copies
                    ]
                if node.synthetic_instructions:
                    node.synthetic_instructions = [
                        function.rename_locals("\n  ".join(node.synthetic_instructions), mapping)
                    ]
            elif isinstance(node, If):
                node.condition = mapping.get(node.condition, node.condition)
            elif isinstance(node, Switch):
                node.value = mapping.get(node.value, node.value)
            elif isinstance(node, Label):
                _replace_values(node.previous_end.values, mapping)
            else:
                _replace_values(node.initial, mapping)


def _replace_values(values: list[Value], mapping: dict[str, str]) -> None:
    for index, value in enumerate(values):
        if value and value in mapping:
            values[index] = mapping[value]
