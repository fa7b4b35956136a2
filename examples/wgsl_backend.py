"""A back end that walks the region tree and prints a WGSL compute shader.

    python examples/wgsl_backend.py [--jumps] FILE.ll

The kernel is a function `void @main()` on i1, i32 and float, which may call those of `CALLS`.
WGSL allows a barrier only where it can prove that control is uniform. `SOURCES` tells the
structurizer which values are uniform, and it never coalesces them with divergent ones.
"""

import argparse
import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from llvm_structurize import Function, Sources, StructurizeError, parse_module
from llvm_structurize import regions as tree

SOURCES = Sources(uniform_calls=("group_id",))
PRELUDE = """@group(0) @binding(0) var<storage, read_write> words: array<u32>;

@compute @workgroup_size(16)
fn main(@builtin(local_invocation_index) local: u32, @builtin(workgroup_id) group: vec3u) {"""
CALLS = {
    "@local_id": "local",  # i32 ()
    "@group_id": "group.x",  # i32 ()
    "@load": "words[{}]",  # i32 (i32)
    "@store": "words[{}] = {}",  # void (i32, i32)
    "@barrier": "storageBarrier()",  # void (), convergent
}
TYPES = {"i1": "bool", "i32": "u32", "float": "f32"}
OPERATORS = {
    **{"add": "+", "sub": "-", "mul": "*", "udiv": "/", "urem": "%", "shl": "<<", "lshr": ">>"},
    **{"and": "&", "or": "|", "xor": "^", "fadd": "+", "fsub": "-", "fmul": "*", "fdiv": "/"},
    **{"eq": "==", "ne": "!=", "ult": "<", "ule": "<=", "ugt": ">", "uge": ">="},
    **{"slt": "<", "sle": "<=", "sgt": ">", "sge": ">="},
    **{"oeq": "==", "une": "!=", "olt": "<", "ole": "<=", "ogt": ">", "oge": ">="},
}
# WGSL lets a shader assume that there is no NaN, so ordered and unordered predicates are
# equivalent.
FLOAT_SYNONYMS = {
    "ueq": "oeq",
    "one": "une",
    "ult": "olt",
    "ule": "ole",
    "ugt": "ogt",
    "uge": "oge",
}


def indent_lines(lines: Iterable[str]) -> Iterator[str]:
    return ("  " + line for line in lines)


class Translator:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.names: dict[str, str] = {}
        self.literals: dict[str, str] = {}

    def translate(self, jumps: bool) -> str:
        if self.function.arguments or self.function.return_type != "void":
            raise self.function.error("a kernel has no arguments and no result")
        body = list(self.emit_region(tree.region_tree(self.function, jumps=jumps), [], None))
        literals = [f"  let {name} = {literal};" for literal, name in self.literals.items()]
        return "\n".join([PRELUDE, *literals, *body, "}"])

    def format_type(self, type_: str) -> str:
        if type_ not in TYPES:
            raise self.function.error(f"the type '{type_}' is not supported")
        return TYPES[type_]

    def get_identifier(self, value: str) -> str:
        base_name = re.sub(r"\W", "_", value[1:], flags=re.ASCII)
        return self.names.setdefault(value, f"v{len(self.names)}_{base_name}")

    def format_value(self, type_: str, value: tree.Value) -> str:
        match tree.constant(self.function.module, type_, value):
            case None if value:
                return self.get_identifier(value)
            case tree.Integer(1, bit):
                return "true" if bit else "false"
            case tree.Integer(32, number):
                return f"{number}u"
            case tree.Float("float", real) if math.isfinite(real):
                return f"{real.hex()}f"
            case tree.Undefined():
                return f"{self.format_type(type_)}()"
        raise self.function.error(f"the constant '{type_} {value}' is not supported")

    def format_operand(self, type_: str, value: str) -> str:
        """Return an identifier for `value`. WGSL rejects overflow in arithmetic on literals, so
        each literal is bound to a name."""
        text = self.format_value(type_, value)
        if value.startswith("%"):
            return text
        return self.literals.setdefault(text, f"c{len(self.literals)}")

    def format_expression(self, instruction: tree.Instruction, result: str) -> str:
        opcode, operands = instruction.opcode, instruction.operands
        if opcode == "call":
            (_, callee), *arguments = operands
            if callee not in CALLS or CALLS[callee].count("{}") != len(arguments):
                raise self.function.error(f"this call to {callee} is not supported")
            return CALLS[callee].format(*(self.format_operand(*argument) for argument in arguments))
        values = [self.format_operand(*operand) for operand in operands]
        is_logic = operands[:1] and operands[0].type == "i1"
        operation = instruction.flags[-1] if opcode in ("icmp", "fcmp") else opcode
        match FLOAT_SYNONYMS.get(operation, operation) if opcode == "fcmp" else operation:
            case "select":
                return "select({2}, {1}, {0})".format(*values)
            case "freeze" | "zext" | "uitofp" | "fptoui":
                return f"{self.format_type(result)}({values[0]})"
            case "trunc":
                return f"({values[0]} & 1u) != 0u"
            case "bitcast":
                return f"bitcast<{self.format_type(result)}>({values[0]})"
            case "xor" | "ne" if is_logic:
                return "{} != {}".format(*values)
            case "and" | "or" | "eq":
                return f" {OPERATORS[operation]} ".join(values)
            case "slt" | "sle" | "sgt" | "sge" if not is_logic:
                return f" {OPERATORS[operation]} ".join(f"i32({value})" for value in values)
            case binary_operation if binary_operation in OPERATORS and not is_logic:
                return f" {OPERATORS[binary_operation]} ".join(values)
        raise self.function.error(f"the instruction '{instruction}' is not supported")

    def emit_declarations(self, params: list[tree.Param]) -> Iterator[str]:
        """Declare `params` just before their construct, so that Tint's uniformity analysis sees no
        value from an earlier iteration."""
        return (
            f"var {self.get_identifier(param.name)}: {self.format_type(param.type)};"
            for param in params
        )

    def emit_assignments(self, params: list[tree.Param], values: list[tree.Value]) -> Iterator[str]:
        """Assign `values` to `params` as a parallel copy, since a loop may swap its state."""
        pairs = zip(params, values, strict=True)
        moves = {
            self.get_identifier(p.name): self.format_value(p.type, v)
            for p, v in pairs
            if v is not None
        }
        if moves.keys().isdisjoint(moves.values()):
            yield from (f"{target} = {source};" for target, source in moves.items())
        else:
            yield "{"
            yield from (f"  let next_{target} = {source};" for target, source in moves.items())
            yield from (f"  {target} = next_{target};" for target in moves)
            yield "}"

    def emit_region(
        self, region: tree.Region, outputs: list[tree.Param], loop: tree.Loop | None
    ) -> Iterator[str]:
        for node in region.nodes:
            lines = (
                self.emit_code(node)
                if isinstance(node, tree.Code)
                else self.emit_construct(node, loop)
            )
            yield from indent_lines(lines)
        yield from indent_lines(self.emit_terminator(region.end, outputs, loop))

    def emit_code(self, code: tree.Code) -> Iterator[str]:
        for param, value in code.copies:
            yield f"let {self.get_identifier(param.name)} = {self.format_value(param.type, value)};"
        for instruction in (i for i in code.instructions if not i.is_debug):
            result = tree.result_type(self.function.module, instruction)
            text = self.format_expression(instruction, result)
            if instruction.result:
                name = self.get_identifier(instruction.result)
                yield f"let {name}: {self.format_type(result)} = {text};"
            else:
                yield f"{text};" if result == "void" else f"_ = {text};"

    def emit_construct(self, node: tree.Construct, loop: tree.Loop | None) -> Iterator[str]:
        yield from self.emit_declarations(node.outputs)
        match node:
            case tree.If(condition, then, otherwise):
                yield f"if {self.format_value('i1', condition)} {{"
                yield from self.emit_region(then, node.outputs, loop)
                if lines := list(self.emit_region(otherwise, node.outputs, loop)):
                    yield from ("} else {", *lines)
            case tree.Switch(type_, value, cases):
                yield f"switch u32({self.format_value(type_, value)}) {{"
                for labels, body in cases:
                    selectors = ", ".join(
                        f"u32({self.format_value(type_, label)})" for label in labels
                    )
                    case_label = f"case {selectors} {{" if labels else "default {"
                    yield from indent_lines(
                        [case_label, *self.emit_region(body, node.outputs, loop), "}"]
                    )
            case tree.Loop(state, initial, body):
                yield from (
                    *self.emit_declarations(state),
                    *self.emit_assignments(state, initial),
                    "loop {",
                )
                yield from self.emit_region(body, [], node)
        yield "}"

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
                    yield f"if {'!' if end.when else ''}{self.format_value('i1', end.condition)} {{"
                    yield from indent_lines(
                        [*self.emit_assignments(loop.outputs, end.outputs), "break;"]
                    )
                    yield "}"
                yield from self.emit_assignments(loop.state, values)
            case tree.Return():
                yield "return;"


def translate_to_wgsl(ir: str | bytes, jumps: bool = False) -> str:
    functions = {
        function.name: function for function in parse_module(ir, sources=SOURCES).functions
    }
    if "main" not in functions:
        raise StructurizeError("there is no function @main")
    return Translator(functions["main"]).translate(jumps)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Print the kernel @main of LLVM IR as WGSL.")
    parser.add_argument("file", type=Path)
    parser.add_argument("--jumps", action="store_true", help="use break, continue and return")
    options = parser.parse_args()
    try:
        print(translate_to_wgsl(options.file.read_bytes(), options.jumps))
    except (StructurizeError, OSError) as error:
        parser.exit(1, f"{error}\n")
