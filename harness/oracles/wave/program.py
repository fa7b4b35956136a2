"""Reads a function into blocks of compiled instructions.

llvmlite verifies the text and prints it again, so the parser sees one layout and one dialect.
Names keep their sigil, as in `%entry`.
"""

import re
from dataclasses import dataclass, field
from functools import lru_cache

import llvmlite.binding as llvm

from harness.oracles.wave.calls import compile_call
from harness.oracles.wave.errors import ExecutionError, UnsupportedIRError
from harness.oracles.wave.instructions import COMPILERS
from harness.oracles.wave.memory import Memory, get_object_address, get_size
from harness.oracles.wave.syntax import NAME, Cursor

_DEFINITION = re.compile(rf"^define [^@]*@({NAME})(\([^\n]*)\n(.*?)^\}}$", re.M | re.S)
_LABEL = re.compile(rf"({NAME}):")
_MERGE_CALL = re.compile(r"@llvm\.spv\.(?:loop|selection)\.merge")


@dataclass(eq=False, repr=False)
class Instruction:
    text: str
    result: str | None
    run: object = None
    site: object = None  # Of a call to @wave: its `!site`, or else its result's name.
    token: str | None = None  # The token that controls a call.
    defines_token: bool = False


@dataclass(eq=False, repr=False)
class Block:
    name: str
    phis: int = 0
    body: list = field(default_factory=list)
    opcode: str = ""  # The terminator's. A conditional branch has an operand, a jump has none.
    operand: str | None = None
    successors: list = field(default_factory=list)  # A switch's default is the first.
    cases: dict = field(default_factory=dict)  # Any other value goes to `default_target`.
    default_target: str | None = None
    incoming: dict = field(default_factory=dict)  # predecessor -> [(phi, operand)]
    branch_kind: int | None = None
    merges: list = field(default_factory=list)  # The blocks that each SPIR-V merge call names.

    @property
    def targets(self):
        return list(dict.fromkeys(self.successors))


class Program:
    """The function `@f` of a module, or its only function."""

    def __init__(self, printed):
        self.types = dict(re.findall(rf"^(%{NAME}) = type (.*)$", printed, re.M))
        self.metadata_integers = dict(re.findall(r"^(!\d+) = !\{i32 (-?\d+)\}$", printed, re.M))
        self.constants = {}
        self.blocks = {}
        self._read_globals(printed)
        header, body = _find_definition(printed)
        self.parameters = self._read_parameters(header)
        self._read_body(body)
        self.entry = next(iter(self.blocks))

    def intern_constant(self, constant):
        """Return the register for `constant`, whose name is the constant itself."""
        self.constants[constant] = constant
        return constant

    def get_metadata_integer(self, line, kind, default=None):
        """Return K, where `line` has `!kind !N` and `!N = !{i32 K}`, or else `default`."""
        match = re.search(rf", !{re.escape(kind)} (!\d+)", line)
        return (
            int(self.metadata_integers[match[1]])
            if match and match[1] in self.metadata_integers
            else default
        )

    def _read_globals(self, printed):
        matches = re.findall(rf"^(@{NAME}) = .*?\b(?:global|constant) (.*)$", printed, re.M)
        self.addresses = {name: get_object_address(i) for i, (name, _) in enumerate(matches)}
        self.memory = Memory()
        for name, rest in matches:
            cursor = Cursor(rest, self)
            type_ = cursor.parse_type()
            address = self.memory.allocate(get_size(type_), name)
            if cursor.peek() not in ("", ",", "zeroinitializer"):
                self.memory.store(type_, address, cursor.parse_constant(type_))

    def _read_parameters(self, header):
        def read_parameter():
            type_ = cursor.parse_type()
            while not cursor.peek().startswith("%"):
                cursor.skip_word()
            return cursor.take_word(), type_

        cursor = Cursor(header, self)
        cursor.expect("(")
        return cursor.parse_list(")", read_parameter)

    def _read_body(self, body):
        # An unlabelled entry block takes the number after those of the unnamed parameters.
        block = Block(f"%{sum(name[1:].isdigit() for name, _ in self.parameters)}")
        for line in re.sub(r"\n    (?=i\d)|\n  (?=\])", " ", body).split("\n"):
            if label := _LABEL.match(line):
                block = Block(f"%{label[1]}")
            elif line.startswith("  ") and line.lstrip()[0] not in "#;":
                self.blocks[block.name] = block
                try:
                    self._read_instruction(block, line.strip())
                except UnsupportedIRError as error:
                    raise UnsupportedIRError(f"{error}, in: {line.strip()}") from None

    def _read_instruction(self, block, line):
        if _MERGE_CALL.search(line):
            block.merges.append(re.findall(rf"blockaddress\(@{NAME}, (%{NAME})\)", line))
            return
        cursor = Cursor(line, self)
        result = cursor.take_word() if line[0] == "%" else None
        cursor.accept("=")
        _ = cursor.accept("tail") or cursor.accept("notail")
        opcode = cursor.take_word()
        if opcode == "phi":
            _read_phi(cursor, block, result)
        elif opcode in ("br", "switch", "ret", "unreachable"):
            _read_terminator(cursor, block, opcode)
            block.branch_kind = self.get_metadata_integer(line, "dx.BranchKind")
        elif opcode == "call":
            block.body.append(Instruction(line, result))
            compile_call(cursor, block.body[-1])
        elif opcode in COMPILERS:
            block.body.append(Instruction(line, result, COMPILERS[opcode](cursor, result, opcode)))
        else:
            raise UnsupportedIRError(f"the instruction '{opcode}'")


def _find_definition(printed):
    matches = {name: rest for name, *rest in _DEFINITION.findall(printed)}
    if "f" not in matches and len(matches) != 1:
        raise UnsupportedIRError("the module must define @f, or just one function")
    return matches.get("f") or matches.popitem()[1]


def _read_phi(cursor, block, result):
    type_ = cursor.parse_type()
    block.phis += 1
    while cursor.accept("["):
        operand = cursor.parse_operand(type_)
        cursor.expect(",")
        block.incoming.setdefault(cursor.take_word(), []).append((result, operand))
        cursor.expect("]")
        cursor.accept_comma()


def _read_terminator(cursor, block, opcode):
    def read_label():
        cursor.accept(",")
        cursor.expect("label")
        block.successors.append(cursor.take_word())
        return block.successors[-1]

    block.opcode = opcode
    if opcode != "unreachable" and cursor.peek() not in ("label", "void"):
        _, block.operand = cursor.parse_typed_operand()
    if opcode == "br" and block.operand is not None:
        block.cases[1] = read_label()
    if opcode in ("br", "switch"):
        block.default_target = read_label()
    if opcode == "switch":
        cursor.expect("[")
        block.cases.update(
            cursor.parse_list(
                "]", lambda: (cursor.parse_constant(cursor.parse_type()), read_label())
            )
        )


@lru_cache(maxsize=8)
def load_program(text):
    """Return the `Program` of `text`. It is cached, since each is run on several inputs."""
    try:
        with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
            module.verify()
            printed = str(module)
    except RuntimeError as error:
        raise ExecutionError(f"the IR is not valid: {error}") from None
    return Program(printed)
