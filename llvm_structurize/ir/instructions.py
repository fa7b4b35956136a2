"""The exact parser of instructions and their operands, for text in any layout.

Parsing is lazy: constructing an `Instruction` reads only its result and opcode.
`instruction_search` has the fast paths that find instructions without parsing a whole block.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Final, NamedTuple, final

from mypy_extensions import i64, mypyc_attr

from .lexer import (
    LOCAL,
    NAME,
    WORD_END,
    canonicalize_name,
    canonicalize_value,
    compile_pattern,
    find_bracket_end,
    find_name_end,
    find_names,
    find_return_type_end,
    find_type_end,
    find_word_end,
    is_digit_at,
    mask_text,
    skip_whitespace,
    starts_with_at,
)
from .text_edits import apply_edits


def _parse_word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


# These have one type for both operands.
_BINARY_OPCODES: Final = _parse_word_set(
    "add fadd sub fsub mul fmul udiv sdiv fdiv urem srem frem shl lshr ashr and or xor icmp fcmp"
)
_VOID_OPCODES: Final = _parse_word_set(
    "store fence br switch ret unreachable resume indirectbr catchret cleanupret uselistorder"
)
_CALL_OPCODES: Final = _parse_word_set("call invoke callbr")
_OTHER_OPCODES: Final = _parse_word_set(
    "fneg extractelement insertelement shufflevector extractvalue insertvalue alloca load cmpxchg "
    "atomicrmw getelementptr trunc zext sext fptrunc fpext fptoui fptosi uitofp sitofp ptrtoint "
    "ptrtoaddr inttoptr bitcast addrspacecast phi select freeze va_arg landingpad catchpad "
    "cleanuppad catchswitch"
)
VALUE_OPCODES: Final = _BINARY_OPCODES | _CALL_OPCODES | _OTHER_OPCODES
"""The opcodes that may produce a value."""

_OPCODES: Final = VALUE_OPCODES | _VOID_OPCODES
_CONSTANT_KEYWORDS: Final = _parse_word_set("true false null none undef poison zeroinitializer asm")

_HEAD: Final = compile_pattern(
    rf"(?:({LOCAL})\s*=)?\s*((?:must|no)?tail\s+)?"
    r"(?:(atomicrmw)(\s+(?:volatile\s+)?\w+)|(\#?\w+))"
)
_EXPRESSION_START: Final = compile_pattern(
    r"(?:\s*(?:inbounds|nuw|nsw|nusw|inrange\s*\([^)]*\)))*\s*\("
)
_TOKEN: Final = compile_pattern(
    rf"(?P<type>(?:i\d+|(?:ptr|void|half|bfloat|float|double|fp128|x86_fp80|ppc_fp128|x86_amx|"
    rf"x86_mmx|label|token|target){WORD_END})|[{{<]|\[(?=\s*\d))|(?P<local>{LOCAL})|"
    rf'(?P<literal>@{NAME}|[-+]?\d[-+\w.]*|[usf]0x\w+|c"[^"]*"|\[(?!\s*")|'
    r"[-+](?:inf|qnan|s?nan\(\w+\)))|"
    r'(?P<word>align\s*\d+|cc\s*\d+|[a-zA-Z_]\w*)|(?P<node>![-\w$.\\]*|\#\d+|"[^"]*")|[,)]'
)
_DIRECT_CALL: Final = compile_pattern(rf"[\w\s]*(@{NAME})\s*\(")
_SIMPLE_VALUE: Final = r"%[a-zA-Z_][\w.]*|%[1-9]\d*|-?\d+|true|false"
_SIMPLE_BINARY: Final = compile_pattern(
    rf"((?: [a-z]+)*) (i\d+) ({_SIMPLE_VALUE}), ({_SIMPLE_VALUE})"
)
"""The rest of an integer operation or compare with no attachment, as LLVM prints it."""
_SIMPLE_SELECT: Final = compile_pattern(
    rf" (i1) ({_SIMPLE_VALUE}), (i\d+|half|float|double) ({_SIMPLE_VALUE}), \3 ({_SIMPLE_VALUE})"
)
_PREDICATE: Final = compile_pattern(
    r"\s+(?:(?:samesign|nnan|ninf|nsz|arcp|contract|afn|reassoc|fast)\s+)*([a-z]+)"
)
_ASM_CONSTRAINTS: Final = compile_pattern(r'asm[\w\s]*"_*"\s*,\s*"(_*)"')
_PARENTHESIS: Final = compile_pattern(r"\s*\(")


class Operand(NamedTuple):
    """A value that an instruction reads. An aggregate index has the type ""."""

    type: str
    value: str


class _OperandSpan(NamedTuple):
    """An operand's type, and the offsets of its value in the instruction's text."""

    type: str
    start: int
    end: int


class _ParsedFields(NamedTuple):
    flags: list[str]
    types: list[str]
    operands: list[_OperandSpan]


@final
@mypyc_attr(serializable=True)
class Instruction:
    """One instruction's text, parsed on demand. `offset` is its start in its block's body.

    For `%c = icmp slt i32 %a, 7`: `result` is "%c", `opcode` is "icmp", `flags` is ["slt"] and
    `operands` is [("i32", "%a"), ("i32", "7")]. A call's first operand is its callee, with the type
    that precedes it: the return type, or the function type.
    """

    def __init__(self, text: str, offset: int = 0) -> None:
        self.text = text
        self.offset = offset
        self._masked = mask_text(text)
        head = _HEAD.match(self._masked)
        assert head, text
        result, tail_marker, rmw_opcode, rmw_flags, opcode = head.groups()
        self._result_end: int = len(result) if result else -1
        self.result = canonicalize_value(text[: self._result_end]) if result else None
        self.opcode: str = rmw_opcode or opcode
        self._head_end: int = head.end()
        self._head_flags: str = tail_marker or rmw_flags or ""
        self._predicate_span: tuple[int, int] | None = None
        self._parsed: _ParsedFields | None = None

    def __repr__(self) -> str:
        return f"Instruction({self.text!r})"

    def __str__(self) -> str:
        return self.text

    @property
    def end(self) -> int:
        """The offset after the instruction in its block's body."""
        return self.offset + len(self.text)

    @property
    def flags(self) -> list[str]:
        """The keywords before the first type: a predicate, `nsw`, `volatile`, `tail`."""
        return self._get_fields().flags

    @property
    def types(self) -> list[str]:
        """The types that have no value: the loaded or allocated type, or a cast's result type."""
        return self._get_fields().types

    @property
    def operands(self) -> list[Operand]:
        return [
            Operand(t, canonicalize_value(self.text[start:end]))
            for t, start, end in self._get_fields().operands
        ]

    def has_operand_type(self, type_: str) -> bool:
        """Return whether there are operands, and all of them have the type `type_`."""
        return {span.type for span in self._get_fields().operands} == {type_}

    @property
    def arguments(self) -> list[Operand]:
        """The arguments of a call, without its callee and its operand bundles."""
        spans = self._get_fields().operands
        end = find_bracket_end(self._masked, spans[0].end)
        return self.operands[1 : len([span for span in spans if span.start < end])]

    def remove_bundle(self, tag: str) -> tuple[str, str] | None:
        """Return the text of a call without its only operand bundle, and the bundle's operand.

        Return None unless the call has exactly one bundle, with the tag `tag` and one operand.
        """
        bundle = compile_pattern(rf'\s*\[\s*"{tag}"\s*\(\s*\w+\s*([^(),]*)\)\s*\]').search(
            self.text
        )
        if bundle is None:
            return None
        return self.text[: bundle.start()] + self.text[bundle.end() :], bundle[1].strip()

    @property
    def callee(self) -> str:
        """A call's first operand, in canonical form. A direct call needs no full parse."""
        direct = _DIRECT_CALL.match(self._masked, self._head_end)
        callee = self.text[direct.start(1) : direct.end(1)] if direct else self.operands[0].value
        return "@" + canonicalize_name(callee[1:]) if callee[0] == "@" else callee

    @property
    def callee_name(self) -> str | None:
        """The callee without its `@`, or None for an indirect call or inline assembly."""
        callee = self.callee
        return callee[1:] if callee[0] == "@" else None

    @property
    def asm_constraints(self) -> list[str]:
        """The constraints of a call to inline assembly, such as `["=s", "v"]`."""
        match = _ASM_CONSTRAINTS.search(self._masked, self._head_end)
        assert match, self.text
        return self.text[match.start(1) : match.end(1)].split(",")

    @property
    def predicate(self) -> str:
        """The predicate of an `icmp` or an `fcmp`."""
        start, end = self._find_predicate()
        return self.text[start:end]

    def format_with_predicate(self, predicate: str) -> str:
        """Return the text of a compare, with `predicate` instead of its current one."""
        start, end = self._find_predicate()
        return self.text[:start] + predicate + self.text[end:]

    def _find_predicate(self) -> tuple[int, int]:
        if self._predicate_span is None:
            match = _PREDICATE.match(self._masked, self._head_end)
            assert match, self.text
            self._predicate_span = match.span(1)
        return self._predicate_span

    def format_with_operands(self, replacements: Mapping[str, str]) -> str:
        """Return the text, with each operand that is a key of `replacements` replaced."""
        edits = {
            span.start: (span.end, replacements[value])
            for span in self._get_fields().operands
            if (value := canonicalize_value(self.text[span.start : span.end])) in replacements
        }
        return apply_edits(self.text, edits)

    @property
    def references(self) -> list[str]:
        """Every `%name` after the opcode, with repeats: operands and named types alike."""
        return find_names("%", self.text[self._head_end :], self._masked[self._head_end :])

    @property
    def is_debug(self) -> bool:
        """Whether this is a debug record or a call to a debug intrinsic."""
        if self.opcode == "call" and "llvm.dbg." in self.text:
            return self.callee.startswith("@llvm.dbg.")
        return self.opcode[0] == "#"

    @property
    def has_result(self) -> bool:
        """Whether this defines a value, named or not."""
        if self.opcode in _CALL_OPCODES:
            return self.return_type != "void"
        return self.opcode not in _VOID_OPCODES and self.opcode[0] != "#"

    @property
    def return_type(self) -> str:
        """The return type of a call, also where the call has a whole function type."""
        call_type = self._get_fields().operands[0].type
        return (
            call_type[: find_return_type_end(mask_text(call_type))]
            if call_type[-1] == ")"
            else call_type
        )

    def find_local_spans(self) -> list[tuple[int, int]]:
        """Return the spans of the text that name a local value, as opposed to a named type."""
        spans = [
            (start, end) for _, start, end in self._get_fields().operands if self.text[start] == "%"
        ]
        return [(0, self._result_end), *spans] if self.result else spans

    def get_operand_types(self, typed_pointers: bool) -> dict[str, str]:
        """Map each local operand to its type. `typed_pointers` selects an indirect callee's
        type."""
        operands = self.operands
        if self.opcode in _CALL_OPCODES and operands[0].value[0] == "%":
            callee_type = self._get_callee_type(operands, typed_pointers)
            operands[0] = Operand(callee_type, operands[0].value)
        return {value: type_ for type_, value in operands if value[0] == "%"}

    def _get_callee_type(self, operands: list[Operand], typed_pointers: bool) -> str:
        address_space = "".join(f" {flag}" for flag in self.flags if flag.startswith("addrspace"))
        if not typed_pointers:
            return "ptr" + address_space
        callee_type = operands[0].type
        if callee_type == self.return_type:
            arguments_end = find_bracket_end(self._masked, self._get_fields().operands[0].end)
            arguments = [
                span.type for span in self._get_fields().operands[1:] if span.start < arguments_end
            ]
            callee_type += f" ({', '.join(arguments)})"
        return f"{callee_type}{address_space}*"

    def _get_fields(self) -> _ParsedFields:
        if self._parsed is None:
            self._parsed = self._parse_simple() or self._parse()
        return self._parsed

    def _parse_simple(self) -> _ParsedFields | None:
        """Return what `_parse` would for `_SIMPLE_BINARY` or `_SIMPLE_SELECT`, or else None."""
        if self.opcode == "select":
            select = _SIMPLE_SELECT.fullmatch(self.text, self._head_end)
            if not select:
                return None
            groups = ((1, 2), (3, 4), (3, 5))
            return _ParsedFields(
                [], [], [_OperandSpan(select[t], select.start(v), select.end(v)) for t, v in groups]
            )
        if self.opcode not in _BINARY_OPCODES:
            return None
        match = _SIMPLE_BINARY.fullmatch(self.text, self._head_end)
        if not match:
            return None
        left = _OperandSpan(match[2], match.start(3), match.end(3))
        return _ParsedFields(
            match[1].split(), [], [left, _OperandSpan(match[2], match.start(4), match.end(4))]
        )

    def _parse(self) -> _ParsedFields:
        text, masked = self.text, self._masked
        flags = self._head_flags.split()
        types: list[str] = []
        operands: list[_OperandSpan] = []
        pending_type: str | None = None  # A type whose value has not been read yet.
        end = self._head_end
        while token := _TOKEN.search(masked, end):
            start, end, kind, word = token.start(), token.end(), token.lastgroup, token[0]
            if (
                pending_type is None
                and len(operands) == 1
                and self.opcode in _BINARY_OPCODES
                and word != ","
            ):
                pending_type = operands[0].type
            if pending_type is None and kind in ("type", "local"):
                end = find_type_end(masked, start)
                pending_type = text[start:end]
            elif kind is None:
                types += [pending_type] if pending_type else []
                pending_type = None
            elif kind == "node" or (
                kind == "word" and not (pending_type and _starts_constant(word))
            ):
                if word != "!DIArgList" and word[0] != '"' and _PARENTHESIS.match(masked, end):
                    end = find_bracket_end(masked, end)
                if pending_type is None and not operands and not types and kind == "word":
                    flags.append(text[start:end])
            else:
                end = _find_value_end(masked, start, end)
                operands.append(_OperandSpan(pending_type or "", start, end))
                pending_type = None
        return _ParsedFields(flags, types + ([pending_type] if pending_type else []), operands)


def _starts_constant(word: str) -> bool:
    return (
        word in _CONSTANT_KEYWORDS
        or word in _OPCODES
        or word in ("blockaddress", "splat", "ptrauth")
    )


def _find_value_end(masked: str, start: int, token_end: int) -> int:
    if masked[start] in "[{<":
        return find_bracket_end(masked, start)
    word = masked[start:token_end]
    if word not in _CONSTANT_KEYWORDS and _starts_constant(word):
        expression = _EXPRESSION_START.match(masked, token_end)
        return find_bracket_end(masked, expression.end() - 1 if expression else token_end)
    return token_end


def find_instruction_end(masked: str, start: int) -> int:
    """Return the offset in `masked` after the instruction that begins at `start`."""
    head = _HEAD.match(masked, start)
    assert head
    size: i64 = len(masked)
    offset: i64 = head.end()
    end = offset
    depth: i64 = 0
    while offset < size:
        code: i64 = ord(masked[offset])
        next_offset = offset + 1
        if code in (ord("("), ord("["), ord("{"), ord("<")):
            depth += 1
        elif code in (ord(")"), ord("]"), ord("}"), ord(">")):
            depth -= 1
        elif depth == 0 and code > ord(" ") and code != ord(","):
            next_offset = _find_token_end(masked, offset)
            if _starts_statement(masked, offset, next_offset):
                break
        if depth < 0:
            break
        offset = next_offset
        if code > ord(" "):
            end = offset
    return end


def _find_token_end(masked: str, start: i64) -> i64:
    """Return the end of the token at `start`. A number or `iN` ends with its last digit."""
    first = masked[start]
    if first in "%@" or (first == "!" and is_digit_at(masked, start + 1)):
        return find_name_end(masked, start + 1)
    if first == '"':
        return max(find_name_end(masked, start), start + 1)
    end = find_word_end(masked, start + 1 if first in "!\\" else start)
    if starts_with_at(masked, end, ":") or first in "!\\$" or starts_with_at(masked, start, "0x"):
        return end
    if first.isdigit():
        return find_name_end(masked, start)
    if first == "i" and is_digit_at(masked, start + 1):
        return find_name_end(masked, start + 1)
    return end if first.isalpha() or first == "_" else start + 1


def _starts_statement(masked: str, start: i64, end: i64) -> bool:
    """Return whether `masked[start:end]` is a label, a result or an instruction's first word."""
    first = masked[start]
    if first == "%":
        return starts_with_at(masked, skip_whitespace(masked, end), "=")
    if starts_with_at(masked, end, ":") or starts_with_at(masked, start, "#dbg_"):
        return first not in "@!"
    word = masked[start:end]
    if word in _OPCODES:
        return not is_constant_expression(masked, end)
    return word in ("tail", "musttail", "notail")


def is_constant_expression(masked: str, opcode_end: int) -> bool:
    """Return whether the opcode that ends at `opcode_end` starts a constant expression."""
    return _EXPRESSION_START.match(masked, opcode_end) is not None


def parse_instructions(text: str) -> Iterator[Instruction]:
    """Yield the instructions and debug records of `text`, the body of a block."""
    masked = mask_text(text)
    start = skip_whitespace(masked, 0)
    while start < len(masked):
        end = find_instruction_end(masked, start)
        yield Instruction(text[start:end], start)
        start = skip_whitespace(masked, end)
