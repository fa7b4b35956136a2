"""A back end that walks the region tree and prints C with no `goto`, for integer functions.

    python examples/c_backend.py [--jumps] FILE.ll

Every value is a `uint64_t` whose bits above its own width are zero.
"""

import argparse
import re
from collections.abc import Iterator
from pathlib import Path

from llvm_structurize import Function, StructurizeError, parse_module
from llvm_structurize import regions as tree

PRELUDE = """#include <stdint.h>
#include <stdlib.h>
#define WRAP(bits, x) ((uint64_t)(x) << (64 - bits) >> (64 - bits))
#define SIGNED(bits, x) ((int64_t)((uint64_t)(x) << (64 - bits)) >> (64 - bits))"""
OPERATORS = {
    **{"add": "+", "sub": "-", "mul": "*", "and": "&", "or": "|", "xor": "^", "shl": "<<"},
    **{"udiv": "/", "urem": "%", "lshr": ">>", "sdiv": "/", "srem": "%", "ashr": ">>"},
    **{"eq": "==", "ne": "!=", "ult": "<", "ule": "<=", "ugt": ">", "uge": ">="},
    **{"slt": "<", "sle": "<=", "sgt": ">", "sge": ">="},
}
SIGNED = {"sdiv", "srem", "ashr", "slt", "sle", "sgt", "sge"}


class Translator:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.names: dict[str, str] = {}
        self.prototypes: set[str] = set()

    def translate(self, jumps: bool) -> str:
        function = self.function
        arguments = [
            f"{self.format_type(t)} {self.format_value(name)}" for t, name in function.arguments
        ]
        body = list(self.emit_region(tree.region_tree(function, jumps=jumps), [], None))
        variables = [f"    uint64_t {name} = 0;" for name in self.names.values()][len(arguments) :]
        signature = self.format_signature(function.return_type, function.name, arguments)
        return "\n".join([*sorted(self.prototypes), signature + " {", *variables, *body, "}"])

    def get_bit_width(self, type_: str) -> int:
        if not re.fullmatch(r"i\d+", type_) or int(type_[1:]) > 64:
            raise self.function.error(f"the type '{type_}' is not supported")
        return int(type_[1:])

    def format_type(self, type_: str) -> str:
        if type_ == "void":
            return type_
        return next(f"uint{n}_t" for n in (8, 16, 32, 64) if n >= self.get_bit_width(type_))

    def format_signature(self, result: str, name: str, arguments: list[str]) -> str:
        return f"{self.format_type(result)} {name}({', '.join(arguments) or 'void'})"

    def format_value(self, value: tree.Value, type_: str = "i64") -> str:
        match tree.constant(self.function.module, type_, value):
            case None if value:
                base_name = re.sub(r"\W", "_", value[1:], flags=re.ASCII)
                return self.names.setdefault(value, f"v{len(self.names)}_{base_name}")
            case tree.Integer(bits, number) if bits <= 64:
                return f"{number}ull"
            case tree.Undefined():
                return "0"
        raise self.function.error(f"the constant '{type_} {value}' is not supported")

    def format_expression(self, instruction: tree.Instruction) -> str:
        opcode, operands = instruction.opcode, instruction.operands
        if opcode == "call":
            (result, callee), *arguments = operands
            types = [self.format_type(type_) for type_, _ in arguments]
            self.prototypes.add(self.format_signature(result, callee[1:], types) + ";")
            return f"{callee[1:]}({', '.join(self.format_value(v, t) for t, v in arguments)})"
        operation = instruction.flags[-1] if opcode == "icmp" else opcode
        if operation not in (*OPERATORS, "select", "freeze", "zext", "sext", "trunc"):
            raise self.function.error(f"the instruction '{opcode}' is not supported")
        bits = self.get_bit_width(operands[0].type)
        values = [self.format_value(value, type_) for type_, value in operands]
        if operation in SIGNED or opcode == "sext":
            values = [f"SIGNED({bits}, {value})" for value in values]
        if opcode == "select":
            return "{} ? {} : {}".format(*values)
        if operation in OPERATORS:
            text = f"(uint64_t){values[0]}" if operation == "shl" else values[0]
            text += f" {OPERATORS[operation]} {values[1]}"
            return text if opcode == "icmp" else f"WRAP({bits}, {text})"
        result = tree.result_type(self.function.module, instruction)
        return f"WRAP({self.get_bit_width(result)}, {values[0]})"

    def emit_assignments(self, params: list[tree.Param], values: list[tree.Value]) -> Iterator[str]:
        """Assign `values` to `params` as a parallel copy, since a loop may swap its state."""
        pairs = zip(params, values, strict=True)
        moves = [
            (self.format_value(p.name), self.format_value(v, p.type))
            for p, v in pairs
            if v is not None
        ]
        if {target for target, _ in moves}.isdisjoint(source for _, source in moves):
            yield from (f"{target} = {source};" for target, source in moves)
        else:
            yield "{"
            yield from (f"    uint64_t next_{target} = {source};" for target, source in moves)
            yield from (f"    {target} = next_{target};" for target, _ in moves)
            yield "}"

    def emit_region(
        self, region: tree.Region, outputs: list[tree.Param], loop: tree.Loop | None
    ) -> Iterator[str]:
        for node in region.nodes:
            yield from ("    " + line for line in self.emit_node(node, loop))
        yield from ("    " + line for line in self.emit_terminator(region.end, outputs, loop))

    def emit_node(self, node: tree.Node, loop: tree.Loop | None) -> Iterator[str]:
        match node:
            case tree.Code():
                yield from self.emit_assignments(
                    [p for p, _ in node.copies], [v for _, v in node.copies]
                )
                for instruction in (i for i in node.instructions if not i.is_debug):
                    target = (
                        f"{self.format_value(instruction.result)} = " if instruction.result else ""
                    )
                    yield f"{target}{self.format_expression(instruction)};"
            case tree.If(condition, then, otherwise):
                yield f"if ({self.format_value(condition)}) {{"
                yield from self.emit_region(then, node.outputs, loop)
                if lines := list(self.emit_region(otherwise, node.outputs, loop)):
                    yield from ("} else {", *lines)
                yield "}"
            case tree.Switch(type_, value, cases):
                yield f"switch ({self.format_value(value, type_)}) {{"
                for labels, body in cases:
                    yield (
                        " ".join(f"case {self.format_value(v, type_)}:" for v in labels)
                        or "default:"
                    )
                    yield from self.emit_region(body, node.outputs, loop)
                    if isinstance(body.end, tree.Yield):
                        yield "    break;"
                yield "}"
            case tree.Loop(state, initial, body):
                yield from self.emit_assignments(state, initial)
                yield from ("for (;;) {", *self.emit_region(body, [], node), "}")

    def emit_terminator(
        self, end: tree.End, outputs: list[tree.Param], loop: tree.Loop | None
    ) -> Iterator[str]:
        match end:
            case tree.Yield(values):
                yield from self.emit_assignments(outputs, values)
            case tree.Break(values):
                yield from (*self.emit_assignments(end.target.outputs, values), "break;")
            case tree.Continue(values) if loop:
                yield from (*self.emit_assignments(loop.state, values), "continue;")
            case tree.Repeat(values) if loop:
                if end.condition:
                    yield f"if ({'!' if end.when else ''}{self.format_value(end.condition)}) {{"
                    yield from (
                        "    " + line for line in self.emit_assignments(loop.outputs, end.outputs)
                    )
                    yield from ("    break;", "}")
                yield from self.emit_assignments(loop.state, values)
            case tree.Return([value]):
                yield f"return {self.format_value(value, self.function.return_type)};"
            case tree.Return():
                yield "return;"
            case tree.Unreachable():
                yield "abort();"


def translate_to_c(ir: str | bytes, jumps: bool = False) -> str:
    functions = [Translator(function).translate(jumps) for function in parse_module(ir).functions]
    return "\n\n".join([PRELUDE, *functions])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Print the integer functions of LLVM IR as C.")
    parser.add_argument("file", type=Path)
    parser.add_argument("--jumps", action="store_true", help="use break, continue and return")
    options = parser.parse_args()
    try:
        print(translate_to_c(options.file.read_bytes(), options.jumps))
    except (StructurizeError, OSError) as error:
        parser.exit(1, f"{error}\n")
