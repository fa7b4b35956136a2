"""Print a region tree as indented pseudocode."""

from __future__ import annotations

import sys
from collections.abc import Iterable

from ..forms.regions import region_tree
from ..ir import Function, Param, Value
from ..structure.trampoline import Task, run_trampoline
from ..structure.tree import Code, Construct, End, If, Loop, Region, Repeat, Switch, Yield
from .scopenest import MAX_INDENT


def format_regions(function: Function, *, jumps: bool = False) -> str:
    """Return the region tree of `function` as pseudocode. `jumps` is passed to `region_tree`."""
    printer = _RegionPrinter()
    arguments = ", ".join(f"{type_} {name}" for type_, name in function.arguments)
    printer.append_line(0, f"function @{function.name}({arguments}) {{")
    run_trampoline(printer.print_region(region_tree(function, jumps=jumps), 1))
    return "\n".join([*printer.lines, "}\n"])


def print_regions(function: Function, *, jumps: bool = False) -> bool:
    """Print the region tree as pseudo-code."""
    sys.stderr.write(format_regions(function, jumps=jumps))
    return False


def _format_values(values: Iterable[Value]) -> str:
    return ", ".join(value or "_" for value in values)


def _format_params(params: list[Param]) -> str:
    return ", ".join(f"{param.type} {param.name}" for param in params)


class _RegionPrinter:
    def __init__(self) -> None:
        self.lines: list[str] = []

    def append_line(self, level: int, text: str) -> None:
        self.lines.append("  " * min(level, MAX_INDENT) + text)

    def print_region(self, region: Region, level: int) -> Task[None]:
        for node in region.nodes:
            if isinstance(node, Code):
                self.print_code(node, level)
                continue
            if isinstance(node, If):
                self.print_header(node, level, f"if {node.condition}")
                yield self.print_region(node.then, level + 1)
                otherwise = node.otherwise
                if otherwise.nodes or otherwise.end.values or type(otherwise.end) is not Yield:
                    self.append_line(level, "} else {")
                    yield self.print_region(otherwise, level + 1)
            elif isinstance(node, Switch):
                self.print_header(node, level, f"switch {node.type} {node.value}")
                for values, body in node.cases:
                    self.append_line(
                        level, f"case {_format_values(values)}:" if values else "default:"
                    )
                    yield self.print_region(body, level + 1)
            elif isinstance(node, Loop):
                pairs = zip(node.state, node.initial, strict=True)
                state = ", ".join(
                    f"{_format_params([param])} = {value or '_'}" for param, value in pairs
                )
                self.print_header(node, level, f"loop ({state})" if state else "loop")
                yield self.print_region(node.body, level + 1)
            self.append_line(level, "}")
        self.print_terminator(region.end, level)

    def print_code(self, node: Code, level: int) -> None:
        if node.block:
            self.append_line(level, f"{node.block.name}:")
        for param, value in node.copies:
            self.append_line(level + 1, f"{param.name} = {_format_values([value])}")
        for instruction in node.instructions:
            self.append_line(level + 1, instruction.text)

    def print_header(self, node: Construct, level: int, text: str) -> None:
        outputs = f"{_format_params(node.outputs)} = " if node.outputs else ""
        inputs = (
            f"  ; reads {_format_values(value for _, value in node.inputs)}" if node.inputs else ""
        )
        self.append_line(level, f"{outputs}{text} {{{inputs}")

    def print_terminator(self, end: End, level: int) -> None:
        text = f"{type(end).__name__.lower()} {_format_values(end.values)}".rstrip()
        if isinstance(end, Repeat) and end.condition:
            text += f" {'while' if end.when else 'until'} {end.condition}"
            text += f", then yield {_format_values(end.outputs)}" if end.outputs else ""
        if text != "yield":
            self.append_line(level, text)
