"""Parses one function of valid IR into blocks and edges.

LLVM IR is free-form, so lines have no meaning here. The module index has located every terminator's
keyword. A block's label, if any, is the next token after the previous terminator, and its phis
follow the label. The text between them and its terminator is its body, which is not parsed.
"""

from __future__ import annotations

import re
from typing import Final, final

from mypy_extensions import i64

from .cfg import (
    INDENT,
    Block,
    BlockSource,
    Branch,
    Edge,
    Jump,
    Opaque,
    Param,
    PhiSource,
    Return,
    Switch,
    Terminator,
    Unreachable,
)
from .function_body import FunctionBody
from .instructions import Operand, find_instruction_end
from .lexer import (
    LABEL,
    LOCAL,
    NAME,
    WORD_END,
    Scanner,
    canonicalize_name,
    canonicalize_value,
    compile_pattern,
    find_bracket_end,
    find_item_end,
    find_parameter_list,
    find_type_end,
    is_digit_at,
    skip_whitespace,
    slice_trimmed,
    starts_with_at,
)
from .module_index import TERMINATORS
from .numbering import make_numbers_explicit

_TARGET: Final = rf"label\s*%({NAME})"
_LABEL: Final = compile_pattern(rf"\s*({LABEL})(?:[ \t]*(?=[\r\n]))?")
_OLD_LABEL: Final = compile_pattern(r"((?:\s|;[^\n]*\n)*?)(; <label>:\d[^\r\n]*)")
_SIMPLE_ARGUMENT: Final = compile_pattern(
    r"(\w+(?: addrspace\(\d+\))?|<\d+ x \w+>)(?: [a-z_]+(?:\([^()]*\)| \d+)?)* "
    r"(%(?:[-a-zA-Z$._][-a-zA-Z0-9$._]*|[1-9][0-9]*|0))(?:, |\))"
)
"""An argument as LLVM prints it."""
_PHI: Final = compile_pattern(
    rf"\s*((?:({LOCAL})\s*=\s*)?phi){WORD_END}"
    rf"((?:\s*(?:nnan|ninf|nsz|arcp|contract|afn|reassoc|fast){WORD_END})*)\s*(\w+(?=\s*\[))?"
)
_INCOMING: Final = compile_pattern(rf"\s*,?\s*\[\s*(?:({LOCAL}|[-+\w.]+)\s*,\s*%({NAME})\s*\])?")
_INCOMING_BLOCK: Final = compile_pattern(rf",\s*%({NAME})\s*\]")
_BRANCH: Final = (
    rf"br\s*(?:{_TARGET}|(?:i1|{LOCAL})\s*({LOCAL}|\S.*?)\s*,\s*{_TARGET}\s*,\s*{_TARGET})"
)
_CASE: Final = compile_pattern(rf"\s*\[?\s*(?:i\d+|{LOCAL})\s*(\S.*?)\s*,\s*{_TARGET}")
_ANY_TARGET: Final = compile_pattern(rf"(?<![-a-zA-Z_$.%@]){_TARGET}")
_UNWIND_TARGET: Final = compile_pattern(r"\]\s*unwind\s+label")
_ATTACHMENT: Final = compile_pattern(r"\s*,\s*!([-a-zA-Z$._\\][-\w$.\\]*)\s*(!\s*\d+)?")
_REST_OF_LINE: Final = compile_pattern(r"[ \t]*(?=[\r\n])")
_TRAILING_NAME: Final = compile_pattern(rf"({LOCAL})\s*$")
_RESULT: Final = compile_pattern(rf"{LOCAL}\s*=\s*$")

_UNRESOLVED: Final = Block("")
"""The target of every edge until all blocks have been parsed."""


def parse_body(function: FunctionBody, brace: int) -> None:
    """Parse the blocks of the empty `function`, whose opening brace is at offset `brace`."""
    module, definition = function.module_text, function.definition
    text = module.text
    parser = _Parser(text, module.masked, brace + 1)
    function.header = text[definition.start : brace + 1]
    opening, limit = find_parameter_list(module.masked, definition.start)
    parameter_text = text[opening:limit]
    if parameter_text not in module.parameter_lists:
        module.parameter_lists[parameter_text] = parser.parse_arguments(opening + 1, limit)
    function.arguments = module.parameter_lists[parameter_text].copy()
    function.blocks = [parser.parse_block(offset) for offset in definition.terminators]
    function.footer = text[parser.offset : definition.end]
    make_numbers_explicit(function)
    parser.resolve_edges(function.blocks)


def _create_unresolved_edges(count: int) -> list[Edge]:
    return [Edge(_UNRESOLVED) for _ in range(count)]


@final
class _Parser:
    def __init__(self, text: str, masked: str, offset: int) -> None:
        self.text = text
        self.masked = masked
        self.scanner = Scanner(masked)
        self.offset: i64 = offset
        self.body_start = offset
        self.targets: list[str] = []
        """The name of each edge's target, in the order of the edges."""

    def get_group(self, match: re.Match[str], index: int) -> str:
        return self.text[match.start(index) : match.end(index)]

    def get_name(self, match: re.Match[str], index: int) -> str:
        name = match[index]
        return name if name[0] not in '"0' else canonicalize_name(self.get_group(match, index))

    def parse_arguments(self, start: int, limit: int) -> list[Operand]:
        """Parse the arguments from `start` to `limit`. An unnamed one is "" until it is
        numbered."""
        text, masked = self.text, self.masked
        arguments = []
        while simple := _SIMPLE_ARGUMENT.match(masked, start, limit):
            arguments.append(Operand(simple[1], simple[2]))
            start = simple.end()
        while start < limit:
            end = find_item_end(masked, start, limit)
            if masked[start:end].strip() not in ("", "..."):
                after_type = find_type_end(masked, start)
                name_match = _TRAILING_NAME.search(masked, after_type, end)
                name = canonicalize_value(self.get_group(name_match, 1)) if name_match else ""
                arguments.append(Operand(slice_trimmed(text, masked, start, after_type), name))
            start = end + 1
        return arguments

    def parse_block(self, terminator_offset: int) -> Block:
        text, masked = self.text, self.masked
        assert self.offset <= terminator_offset
        block = self.scan_label() or self.parse_label(terminator_offset)
        source = block.source
        assert source
        while self.is_at_phi() and (param := self.scan_phi() or self.parse_phi()):
            block.params.append(param)
        body_start = self.body_start = self.offset
        first_target = len(self.targets)
        terminator = self.scan_branch(terminator_offset)
        if terminator is None or terminator.metadata:
            if terminator is None:
                terminator, terminator_offset = self.parse_terminator(terminator_offset)
            source.key = terminator.compute_key(terminator.value, self.targets[first_target:])
        block.terminator = terminator
        source.terminator_offset, source.terminator_end = terminator_offset, self.offset
        if masked[self.offset] != "\n" and (rest := _REST_OF_LINE.match(masked, self.offset)):
            self.offset = rest.end()
        source.end = self.offset
        if skip_whitespace(masked, body_start) >= terminator_offset:
            source.blank_body = text[body_start:terminator_offset]
        else:
            block.body = text[body_start:terminator_offset]
        return block

    # Fast paths for text as LLVM prints it. Each returns None if it does not match.

    def scan_label(self) -> Block | None:
        scanner = self.scanner
        offset = scanner.offset = skip_whitespace(self.masked, self.offset)
        name = scanner.read_name()
        if not (name and scanner.consume(":") and scanner.skip_to_line_end()):
            return None
        block = Block(name)
        block.source = BlockSource(self.offset, offset, offset + len(name) + 1, scanner.offset)
        self.offset = scanner.offset
        return block

    def scan_phi(self) -> Param | None:
        scanner = self.scanner
        scanner.offset = self.offset
        name = scanner.read_local() if scanner.consume(INDENT) else ""
        type_ = scanner.read_type() if name and scanner.consume(" = phi ") else ""
        labels: list[str] = []
        values: list[str] = []
        while type_ and scanner.consume(", [ " if labels else "[ "):
            value = scanner.read_value()
            label = value and scanner.read_name_after(", %")
            if not (label and scanner.consume(" ]")):
                return None
            values.append(value)
            labels.append(label)
            if scanner.is_at_end():
                start, self.offset = self.offset + len(INDENT), scanner.offset
                return self.finish_phi(Param(name, type_), INDENT, start, labels, values)
        return None

    def scan_branch(self, start: int) -> Terminator | None:
        terminator: Terminator
        scanner = self.scanner
        scanner.offset = start
        if scanner.consume("br label %"):
            if not (target := scanner.read_name()):
                return None
            terminator = Jump(Edge(_UNRESOLVED))
        else:
            condition = scanner.read_local() if scanner.consume("br i1 ") else ""
            if_true = condition and scanner.read_name_after(", label %")
            target = if_true and scanner.read_name_after(", label %")
            if not target:
                return None
            terminator = Branch(condition, Edge(_UNRESOLVED), Edge(_UNRESOLVED))
            self.targets.append(if_true)
        self.targets.append(target)
        self.offset = scanner.offset
        self.parse_attachments(terminator.metadata)
        return terminator

    def scan_return(self, start: int) -> Return | None:
        """Scan a `ret` of a local or a number. A keyword might start a longer value or type."""
        scanner = self.scanner
        scanner.offset = start
        type_ = scanner.read_type() if scanner.consume("ret ") else ""
        if type_ in ("", "void"):
            return None
        value = (
            scanner.read_value()
            if is_digit_at(self.masked, scanner.offset)
            else scanner.read_local()
        )
        if not (value and scanner.is_at_end()):
            return None
        self.offset = scanner.offset
        return Return(type_, value)

    # The general parser, for any formatting.

    def parse_label(self, terminator_offset: int) -> Block:
        """Parse the label, and return an empty block. Its name is "" if there is no label."""
        start = offset = label_end = self.offset
        name = ""
        if match := _LABEL.match(self.masked, start):
            (offset, label_end), self.offset = match.span(1), match.end()
            name = canonicalize_name(self.text[offset : label_end - 1])
        elif match := _OLD_LABEL.match(self.text, start, terminator_offset):
            offset = label_end = match.end(1)
            self.offset = match.end()
        block = Block(name)
        block.source = BlockSource(start, offset, label_end, self.offset)
        return block

    def is_at_phi(self) -> bool:
        masked = self.masked
        opcode = skip_whitespace(masked, self.offset)
        if masked[opcode] == "%":
            opcode = skip_whitespace(masked, masked.index("=", opcode) + 1)
        return masked[opcode] == "p" and starts_with_at(masked, opcode, "phi")

    def parse_phi(self) -> Param | None:
        text, masked = self.text, self.masked
        head = _PHI.match(masked, self.offset)
        if not head:
            return None
        offset, type_ = head.end(), head[4]
        if not type_:
            offset = find_type_end(masked, offset)
            type_ = slice_trimmed(text, masked, head.end(), offset)
        labels, values = [], []
        while entry := _INCOMING.match(masked, offset):
            if entry[1]:
                labels.append(self.get_name(entry, 2))
                values.append(canonicalize_value(self.get_group(entry, 1)))
                offset = entry.end()
            else:
                comma = find_item_end(masked, entry.end(), len(masked))
                rest = _INCOMING_BLOCK.match(masked, comma)
                assert rest
                labels.append(self.get_name(rest, 1))
                values.append(slice_trimmed(text, masked, entry.end(), comma))
                offset = rest.end()
        param = Param(canonicalize_value(self.get_group(head, 2)) if head[2] else "", type_)
        if head[3]:
            param.flags = " ".join(head[3].split()) + " "
        leading_text, self.offset = text[self.offset : head.start(1)], offset
        return self.finish_phi(param, leading_text, head.start(1), labels, values)

    def finish_phi(
        self, param: Param, leading_text: str, start: int, labels: list[str], values: list[str]
    ) -> Param:
        self.parse_attachments(param.metadata)
        param.source = PhiSource(
            leading_text, self.text[start : self.offset], param.name, labels, values
        )
        return param

    def parse_attachments(self, metadata: dict[str, str]) -> None:
        masked = self.masked
        while masked[skip_whitespace(masked, self.offset)] == "," and (
            match := _ATTACHMENT.match(masked, self.offset)
        ):
            if match[2]:
                self.offset = match.end()
                metadata[match[1]] = "".join(match[2].split())
            else:
                self.offset = find_bracket_end(masked, match.end())
                metadata[match[1]] = self.text[match.end() : self.offset]

    def parse_terminator(self, start: int) -> tuple[Terminator, int]:
        """Parse the terminator at `start`. Return it, with unresolved edges, and its offset."""
        masked = self.masked
        terminator: Terminator
        if starts_with_at(masked, start, "ret"):
            terminator = self.scan_return(start) or self.parse_return(start)
        elif starts_with_at(masked, start, "unreachable"):
            terminator, self.offset = Unreachable(), start + len("unreachable")
        elif starts_with_at(masked, start, "switch"):
            terminator = self.parse_switch(start + len("switch"))
        elif branch := compile_pattern(_BRANCH).match(masked, start):
            self.offset = branch.end()
            if branch[1]:
                terminator = Jump(Edge(_UNRESOLVED))
                self.targets.append(self.get_name(branch, 1))
            else:
                condition = canonicalize_value(self.get_group(branch, 2))
                terminator = Branch(condition, Edge(_UNRESOLVED), Edge(_UNRESOLVED))
                self.targets += [self.get_name(branch, 3), self.get_name(branch, 4)]
        else:
            return self.parse_opaque(start)
        self.parse_attachments(terminator.metadata)
        return terminator, start

    def parse_switch(self, start: int) -> Switch:
        masked = self.masked
        head = _CASE.match(masked, start)
        assert head
        type_ = slice_trimmed(self.text, masked, start, head.start(1))
        targets, cases = [self.get_name(head, 2)], []
        offset = head.end()
        while case := _CASE.match(masked, offset):
            cases.append(self.get_group(case, 1))
            targets.append(self.get_name(case, 2))
            offset = case.end()
        self.offset = masked.index("]", offset) + 1
        value = canonicalize_value(self.get_group(head, 1))
        self.targets += targets
        return Switch(type_, value, cases, _create_unresolved_edges(len(targets)))

    def parse_return(self, start: int) -> Return:
        text, masked = self.text, self.masked
        after_type = find_type_end(masked, start + len("ret"))
        type_ = slice_trimmed(text, masked, start + len("ret"), after_type)
        if type_ == "void":
            self.offset = after_type
            return Return()
        self.offset = find_item_end(masked, after_type, find_instruction_end(masked, start))
        return Return(
            type_, canonicalize_value(slice_trimmed(text, masked, after_type, self.offset))
        )

    def parse_opaque(self, start: int) -> tuple[Opaque, int]:
        masked = self.masked
        opcode = next(word for word in TERMINATORS if masked.startswith(word, start))
        sigil = masked.rfind("%", self.body_start, start)
        if sigil >= 0 and _RESULT.match(masked, sigil, start):
            start = sigil
        self.offset = find_instruction_end(masked, start)
        targets = [
            self.get_name(match, 1) for match in _ANY_TARGET.finditer(masked, start, self.offset)
        ]
        if opcode == "catchswitch" and _UNWIND_TARGET.search(masked, start, self.offset):
            # The unwind block is LLVM's first successor.
            targets.insert(0, targets.pop())
        self.targets += targets
        return Opaque(
            opcode, self.text[start : self.offset], _create_unresolved_edges(len(targets))
        ), start

    def resolve_edges(self, blocks: list[Block]) -> None:
        """Set the target of each edge of `blocks`, and its arguments from the target's phis."""
        by_name = {block.name: block for block in blocks}
        phi_indices = {block: _align_phis(block) for block in blocks if block.params}
        index = 0
        for block in blocks:
            for edge in block.terminator.edges:
                target = edge.target = by_name[self.targets[index]]
                index += 1
                if target.params:
                    phi_index = phi_indices[target][block.name]
                    for param in target.params:
                        edge.args.append(_get_phi_source(param).values[phi_index])


def _get_phi_source(param: Param) -> PhiSource:
    assert param.source
    return param.source


def _align_phis(block: Block) -> dict[str, int]:
    """Give all phis of `block` the same order of incoming blocks. Return each label's index."""
    labels = _get_phi_source(block.params[0]).labels
    for param in block.params:
        source = _get_phi_source(param)
        if source.labels != labels:
            value_by_label = dict(zip(source.labels, source.values, strict=True))
            source.values = [value_by_label[label] for label in labels]
        source.labels = labels
    return {label: phi_index for phi_index, label in enumerate(labels)}
