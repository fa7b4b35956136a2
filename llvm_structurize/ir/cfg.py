"""Basic blocks with parameters, and the edges between them.

    next:                                       Block("next", params=[Param("%x", "i32")])
      %x = phi i32 [ 1, %a ], [ %y, %b ]   =>   a: Edge(next, ["1"])    b: Edge(next, ["%y"])

An edge holds its block arguments, so redirecting it moves them too. An edge is a successor slot:
`br i1 %c, label %x, label %x` has two.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Final, final

from mypy_extensions import mypyc_attr

from . import instruction_search
from .instructions import Instruction, parse_instructions
from .lexer import skip_whitespace
from .names import find_definitions, find_references, strip_debug_uses
from .text_edits import apply_edits

Value = str | None
"""The text of an operand, such as "%x" or "42". None is a value that is never read."""

INDENT: Final = "\n  "


TerminatorKey = tuple[str, Value, list[str], list[str] | None, dict[str, str]]
"""A terminator's opcode, value, target names, cases and metadata."""


@final
@mypyc_attr(serializable=True)
class PhiSource:
    """The source text of a phi, which the printer reuses unless the phi has changed."""

    __slots__ = ("labels", "leading_text", "name", "text", "values")

    def __init__(
        self, before: str, text: str, name: str, labels: list[str], values: list[str]
    ) -> None:
        self.leading_text = before
        self.text = text
        self.name = name
        self.labels = labels
        """The predecessor of each incoming value. All phis of a block use the first phi's order."""
        self.values = values


@final
@mypyc_attr(serializable=True)
class BlockSource:
    """The offsets of a block's parts in the module's text. Any but the terminator may be empty.

    start   offset   label_end   label_line_end          terminator_offset  terminator_end  end
      | space | label | comment   | phis | (blank) body    | terminator       | comment       |
    """

    __slots__ = (
        "blank_body",
        "end",
        "key",
        "label_end",
        "label_line_end",
        "offset",
        "start",
        "terminator_end",
        "terminator_offset",
    )

    def __init__(self, start: int, offset: int, label_end: int, head_end: int) -> None:
        self.start = start
        self.offset = offset
        self.label_end = label_end
        self.label_line_end = head_end
        self.blank_body: str | None = None
        """The text of a body without instructions, stored here so that no comment affects a
        pass."""
        self.terminator_offset = offset
        self.terminator_end = offset
        self.end = offset
        self.key: TerminatorKey | None = None
        """The key of the parsed terminator, used to detect whether a pass has changed it.

        It is None if the printer would format that terminator identically.
        """


@final
@mypyc_attr(serializable=True)
class Param:
    """A block parameter, printed as a phi."""

    __slots__ = ("flags", "is_synthetic", "metadata", "name", "source", "type")

    def __init__(self, name: str, type: str, *, added: bool = False) -> None:
        self.name = name
        self.type = type
        self.is_synthetic = added
        """Whether a pass created it, in which case it may be removed if it is a copy."""
        self.flags = ""
        self.metadata: dict[str, str] = {}
        self.source: PhiSource | None = None

    def __repr__(self) -> str:
        return f"Param({self.name!r}, {self.type!r})"

    def copy(self) -> Param:
        clone = Param(self.name, self.type, added=self.is_synthetic)
        clone.flags, clone.metadata, clone.source = self.flags, dict(self.metadata), self.source
        return clone


@final
@mypyc_attr(serializable=True)
class Edge:
    """A transfer of control, with one argument for each parameter of the target."""

    __slots__ = ("args", "target")

    def __init__(self, target: Block, args: list[Value] | None = None) -> None:
        self.target = target
        self.args = [] if args is None else args

    def __repr__(self) -> str:
        return f"Edge({self.target.name!r}, {self.args!r})"

    def is_equivalent(self, other: Edge) -> bool:
        """Return whether `other` has the same target and the same arguments."""
        return self.target is other.target and self.args == other.args


@mypyc_attr(serializable=True)
class Terminator:
    """The last instruction of a block. `metadata` maps a kind such as "prof" to a node such as
    "!3"."""

    __slots__ = ("edges", "metadata", "value")
    opcode = ""

    def __init__(self, value: Value, edges: list[Edge]) -> None:
        self.value: str | Any = value
        """The one operand that is not a label: a condition, a switched or a returned value.

        It is None where there is none, but never for a `Branch` or a `Switch`. mypyc does not let
        those narrow its type, hence `Any`.
        """
        self.edges = edges
        self.metadata: dict[str, str] = {}

    def compute_key(self, value: Value, targets: list[str]) -> TerminatorKey:
        """Return all that determines the printed text, given the text of `value` and `targets`."""
        cases = self.cases[:] if isinstance(self, Switch) else None
        return self.opcode, value, targets, cases, dict(self.metadata)

    def copy_with_edges(self, edges: list[Edge]) -> Terminator:
        """Return a copy with `edges`, which has one edge for each of this terminator's."""
        clone = self._rebuild(edges)
        clone.metadata = dict(self.metadata)
        return clone

    def _rebuild(self, edges: list[Edge]) -> Terminator:
        return Terminator(self.value, edges)


class Jump(Terminator):
    __slots__ = ()
    opcode = "br"

    def __init__(self, edge: Edge) -> None:
        super().__init__(None, [edge])

    def _rebuild(self, edges: list[Edge]) -> Terminator:
        return Jump(edges[0])


class Branch(Terminator):
    __slots__ = ()
    opcode = "br"

    def __init__(self, condition: str, if_true: Edge, if_false: Edge) -> None:
        super().__init__(condition, [if_true, if_false])

    def _rebuild(self, edges: list[Edge]) -> Terminator:
        return Branch(self.value, edges[0], edges[1])


class Switch(Terminator):
    """A `switch`. `edges[0]` is the default, and `cases[i]` selects `edges[i + 1]`."""

    __slots__ = ("cases", "has_dense_cases", "type")
    opcode = "switch"

    def __init__(self, type: str, value: str, cases: list[str], edges: list[Edge]) -> None:
        super().__init__(value, edges)
        self.type = type
        self.cases = cases
        self.has_dense_cases = False
        """Whether a pass has proven that only values above the highest case take the default."""

    def _rebuild(self, edges: list[Edge]) -> Terminator:
        return Switch(self.type, self.value, self.cases[:], edges)


class Return(Terminator):
    __slots__ = ("type",)
    opcode = "ret"

    def __init__(self, type: str = "void", value: Value = None) -> None:
        super().__init__(value, [])
        self.type = type

    def _rebuild(self, edges: list[Edge]) -> Terminator:
        return Return(self.type, self.value)


class Unreachable(Terminator):
    __slots__ = ()
    opcode = "unreachable"

    def __init__(self) -> None:
        super().__init__(None, [])

    def _rebuild(self, edges: list[Edge]) -> Terminator:
        return Unreachable()


class Opaque(Terminator):
    """Any other terminator, such as `invoke`. Its edges can be read but not redirected."""

    __slots__ = ("opcode", "text")

    def __init__(self, opcode: str, text: str, edges: list[Edge]) -> None:
        super().__init__(None, edges)
        self.opcode = opcode
        self.text = text

    def _rebuild(self, edges: list[Edge]) -> Terminator:
        return Opaque(self.opcode, self.text, edges)


@final
@mypyc_attr(serializable=True)
class Block:
    """A basic block. `name` has no sigil.

    An `Instruction` that a query returns is valid until the next edit other than `append`, so each
    edit takes all of its instructions at once.
    """

    __slots__ = (
        "_appended",
        "_body",
        "_definition_spans",
        "_definitions",
        "_instructions",
        "name",
        "params",
        "source",
        "terminator",
    )

    def __init__(self, name: str, params: list[Param] | None = None) -> None:
        self.name = name
        self.params = [] if params is None else params
        self.terminator: Terminator = UNFINISHED
        self.source: BlockSource | None = None
        self._body = INDENT
        self._appended: list[str] | None = None
        """The instructions that follow `_body`. The next read of `body` concatenates them."""
        self._definitions: list[str] | None = None
        self._definition_spans: dict[str, tuple[int, int]] | None = None
        self._instructions: list[Instruction] | None = None

    def __repr__(self) -> str:
        return f"Block({self.name!r})"

    @property
    def successors(self) -> list[Block]:
        return [edge.target for edge in self.terminator.edges]

    @property
    def is_added(self) -> bool:
        """Whether a pass created this block."""
        return self.source is None

    @property
    def body(self) -> str:
        """The text between the phis and the terminator."""
        if self._appended is not None:
            self._flush_appended(self._appended)
        return self._body

    @body.setter
    def body(self, text: str) -> None:
        if self._appended is not None or text is not self._body:
            self._body = text
            self._appended = self._definitions = None
            self._definition_spans = self._instructions = None

    def _flush_appended(self, instructions: list[str]) -> None:
        text = INDENT.join(instructions) + INDENT
        self._body += text
        self._appended = self._definition_spans = self._instructions = None
        if self._definitions is not None:
            self._definitions = self._definitions + find_definitions(text)

    @property
    def instructions(self) -> list[Instruction]:
        """The parsed body, without debug records. Phis and the terminator are not in the body."""
        body = self.body
        if self._instructions is None:
            self._instructions = [
                each for each in parse_instructions(body) if each.opcode[0] != "#"
            ]
        return self._instructions[:]

    def iterate_body(self) -> Iterator[Instruction]:
        """Yield the instructions and debug records, parsing only as many as the caller takes."""
        return parse_instructions(self.body)

    @property
    def definitions(self) -> list[str]:
        """The values that the body defines, in order."""
        if self._appended is not None:
            self._flush_appended(self._appended)
        if self._definitions is None:
            self._definitions = find_definitions(self._body)
        return self._definitions

    @property
    def references(self) -> list[str]:
        """Every `%name` in the body outside debug records: results, operands and named types."""
        return find_references(strip_debug_uses(self.body))

    @property
    def callees(self) -> list[str | None]:
        """The `callee_name` of each call, in order."""
        return instruction_search.find_callees(self.body)

    def has_code(self, start: int = 0, end: int | None = None) -> bool:
        """Return whether a non-debug instruction lies between the offsets `start` and `end`."""
        return instruction_search.has_code(self.body[start:end])

    def count_keywords(self, *keywords: str) -> int:
        """Count the tokens of the body that are among `keywords`, such as "volatile" or "i1"."""
        return instruction_search.count_keywords(self.body, keywords)

    def find_instructions(self, *opcodes: str, operand_type: str = "") -> list[Instruction]:
        """Return the instructions with one of `opcodes` and, if given, only `operand_type`."""
        return instruction_search.find_instructions(self.body, opcodes, operand_type)

    def find_calls(self, *prefixes: str) -> list[Instruction]:
        """Return the calls whose callee starts with one of `prefixes`, or all if none is given.

        A prefix has its `@`. Quotes around the callee's name are ignored.
        """
        body = self.body
        if "call" not in body:
            return []
        if not prefixes:
            return self.find_instructions("call")
        may_match = "\\" in body  # An escape can hide a prefix.
        for prefix in prefixes:
            may_match = may_match or prefix[1:] in body
        if not may_match:
            return []
        calls = self.find_instructions("call")
        return [call for call in calls if call.callee.replace('"', "").startswith(prefixes)]

    def find_definition(self, name: str) -> Instruction | None:
        """Return the instruction whose result is `name`, or None if the body has none."""
        body = self.body
        if self._definition_spans is None:
            # A branch's condition is the most common query, and usually the last definition.
            if self.definitions[-1:] == [name]:
                last = instruction_search.find_last_definition(body)
                if last is not None:
                    return last
            self._definition_spans = instruction_search.find_definition_spans(body)
        span = self._definition_spans.get(name)
        return None if span is None else instruction_search.parse_definition(body, span[0], span[1])

    def get_distance_to_terminator(self, instruction: Instruction) -> int:
        """Return the number of characters from the start of `instruction` to the terminator."""
        return len(self.body) - instruction.offset

    def append(self, instruction: str) -> None:
        """Insert `instruction` before the terminator, in amortized constant time."""
        if self._appended is None:
            self._appended = [instruction]
        else:
            self._appended.append(instruction)

    def append_body(self, other: Block) -> None:
        """Insert the body of `other` before the terminator."""
        self.body += other.body.lstrip()

    def prepend(self, instructions: Iterable[str]) -> None:
        """Insert `instructions`, in order, after the phis."""
        self.body = "".join([INDENT + instruction for instruction in instructions]) + self.body

    def replace(self, replacements: Mapping[Instruction, str]) -> None:
        """Replace each instruction in `replacements` by the text that it maps to."""
        body, results = self.body, self._definitions
        edits: dict[int, tuple[int, str]] = {}
        for instruction, text in replacements.items():
            edits[self._get_offset(instruction)] = instruction.end, text
            if find_definitions(text) != ([instruction.result] if instruction.result else []):
                results = None
        self.body = apply_edits(body, edits)
        self._definitions = results

    def erase(self, *instructions: Instruction) -> None:
        """Remove `instructions`, each with the white space after it."""
        body = self.body
        edits: dict[int, tuple[int, str]] = {}
        for instruction in instructions:
            end: int = skip_whitespace(body, instruction.end)
            edits[self._get_offset(instruction)] = end, ""
        self.body = apply_edits(body, edits)

    def truncate(self, instruction: Instruction) -> None:
        """Remove `instruction` and the rest of the body."""
        self.body = self.body[: self._get_offset(instruction)]

    def copy(self, name: str) -> Block:
        """Return a block `name` with this body, no parameters and an unfinished terminator."""
        clone = Block(name)
        clone.body = self.body
        return clone

    def split(self, name: str, offset: int | None = None) -> Block:
        """Move the terminator, and the body from `offset` on, to a new block `name`, and return it.

        `offset` is an instruction's `offset` or `end`, and by default the end of the body. This
        block then jumps to the new one, which the caller adds to the function.
        """
        body, rest = self.body, Block(name)
        offset = len(body) if offset is None else offset
        rest.body, rest.terminator = INDENT + body[offset:].lstrip(), self.terminator
        self.body, self.terminator = body[:offset].rstrip() + INDENT, Jump(Edge(rest))
        return rest

    def _get_offset(self, instruction: Instruction) -> int:
        is_current = self.body.startswith(instruction.text, instruction.offset)
        assert is_current, f"{instruction!r} is not at offset {instruction.offset} of {self!r}"
        return instruction.offset


UNFINISHED: Final = Terminator(None, [])
"""The placeholder terminator of a block under construction."""
