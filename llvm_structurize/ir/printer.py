"""Prints a function as IR. An unchanged label, phi or terminator keeps its source text."""

from __future__ import annotations

import re
from typing import Final, final

from .cfg import (
    INDENT,
    Block,
    BlockSource,
    Branch,
    Edge,
    Jump,
    Opaque,
    Param,
    Return,
    Switch,
    Terminator,
)
from .function_body import FunctionBody
from .lexer import compile_pattern, is_token, mask_text
from .module_text import match_line_ends
from .numbering import Renumbering, check_block_addresses, compute_renumbering

_NAME_CHARACTER: Final = compile_pattern(r"[-\w$.]")
_PREDS: Final = "; preds = "


def print_body(function: FunctionBody) -> str:
    """Return the text of `function`. Duplicate edges must have equal arguments."""
    renumbered = compute_renumbering(function)
    check_block_addresses(function, renumbered)
    printer = _Printer(function, renumbered)
    for block in function.blocks:
        printer.print_block(block)
    _append_separated(printer.fragments, function.footer)
    return match_line_ends("".join(printer.fragments), function.source)


def _append_separated(fragments: list[str], text: str) -> None:
    """Append `text`, separated from a comment or a name that ends the last of `fragments`."""
    if text[0] != "\n" and text[0] != "\r":
        last = fragments[-1]
        if ";" in last and mask_text(last + "}")[-1] != "}":
            fragments.append("\n")
        elif _NAME_CHARACTER.match(last[-1]) and _NAME_CHARACTER.match(text):
            fragments.append(" ")
    fragments.append(text)


def _format_attachments(metadata: dict[str, str]) -> str:
    return "".join(f", !{kind} {node}" for kind, node in metadata.items())


def _is_permutation(left: str, right: str) -> bool:
    """Return whether the lists `left` and `right`, such as "%a, %b", name the same blocks."""
    if len(left) != len(right):
        return False
    return left == right or sorted(left.split(", ")) == sorted(right.split(", "))


def _find_phi_indices(predecessors: list[str], labels: list[str]) -> list[int] | None:
    """Return the index in `labels` of each of `predecessors`, or None if the blocks differ."""
    if predecessors == labels:
        return list(range(len(labels)))
    if len(predecessors) != len(labels) or sorted(predecessors) != sorted(labels):
        return None
    index_by_label = {label: phi_index for phi_index, label in enumerate(labels)}
    return [index_by_label[predecessor] for predecessor in predecessors]


@final
class _Label:
    """A block's name in the output, its incoming edges and the names of their predecessors."""

    __slots__ = ("edges", "name", "predecessors")

    def __init__(self, name: str) -> None:
        self.name = name
        self.predecessors: list[str] = []
        self.edges: list[Edge] = []


def _format_phi(param: Param, name: str, label: _Label, values: list[str]) -> str:
    incoming = ", ".join(
        [f"[ {values[n]}, %{predecessor} ]" for n, predecessor in enumerate(label.predecessors)]
    )
    attachments = _format_attachments(param.metadata) if param.metadata else ""
    return f"{name} = phi {param.flags}{param.type} {incoming}{attachments}"


@final
class _Printer:
    def __init__(self, function: FunctionBody, renumbered: Renumbering) -> None:
        self.function = function
        self.renumbered = renumbered
        self.fragments = [function.header]
        module = function.module_text
        self.text = module.text
        self.has_new_numbers = bool(renumbered.names)
        self.renumbers_only_values = self.has_new_numbers and not (
            module.block_addresses
            or (module.numbered_types and not module.numbered_types.isdisjoint(renumbered.names))
        )
        self.labels = {block: _Label(self.get_new_name(block)) for block in function.blocks}
        for block, label in self.labels.items():
            for edge in block.terminator.edges:
                target = self.labels[edge.target]
                target.predecessors.append(label.name)
                target.edges.append(edge)

    def format_value(self, value: str | None) -> str:
        if value is None:
            return self.function.module_text.undef_value
        if not self.has_new_numbers:
            return value
        if value[0] != "%" and "blockaddress" in value:
            return self.function.rename_locals(value, self.renumbered.names)
        return self.renumbered.names.get(value, value)

    def get_new_name(self, block: Block) -> str:
        renumbered = self.renumbered.names.get("%" + block.name) if self.has_new_numbers else None
        return block.name if renumbered is None else renumbered[1:]

    def print_block(self, block: Block) -> None:
        source, label, fragments = block.source, self.labels[block], self.fragments
        if source is None:
            fragments.append(f"\n\n{label.name}:")
        elif source.label_line_end > source.offset:
            _append_separated(fragments, self.format_label(block, source, label))
        if block.params:
            self.print_phis(block.params, label)
        body = self.renumber_body(block) if self.has_new_numbers else block.body
        if source and source.blank_body is not None:
            body = source.blank_body + body.removeprefix(INDENT)
        if body and body[-1] != " " and not is_token(body + "br", len(body), len(body) + 2):
            # A pass removed the last instruction, so separate a name from the terminator.
            body += " "
        if body:
            _append_separated(fragments, body)
            fragments.append(self.format_terminator(block))
        else:
            _append_separated(fragments, self.format_terminator(block))
        if source and source.end > source.terminator_end:
            fragments[-1] += self.text[source.terminator_end : source.end]

    def format_label(self, block: Block, source: BlockSource, label: _Label) -> str:
        """Return the label of `block`, with the whitespace before it and the comment after it."""
        text, unchanged_end, new_predecessors = self.text, source.label_line_end, ""
        preds = text.find(_PREDS, source.label_end, source.label_line_end)
        if preds >= 0:  # Keep LLVM's comment up to date.
            predecessor_list = "%" + ", %".join(label.predecessors)
            if not label.predecessors:
                unchanged_end = source.label_end + len(text[source.label_end : preds].rstrip())
            elif not _is_permutation(
                predecessor_list, text[preds + len(_PREDS) : source.label_line_end]
            ):
                unchanged_end, new_predecessors = preds + len(_PREDS), predecessor_list
        if label.name == block.name:
            return text[source.start : unchanged_end] + new_predecessors
        leading_text = text[source.start : source.offset]
        comment = text[source.label_end : unchanged_end] + new_predecessors
        if source.label_end > source.offset:
            return f"{leading_text}{label.name}:{comment}"
        return leading_text + re.sub(r"\d+", label.name, comment, count=1)  # As in `; <label>:3`.

    def renumber_body(self, block: Block) -> str:
        body = self.renumbered.rename_values(block.body) if self.renumbers_only_values else None
        return (
            self.function.rename_locals(block.body, self.renumbered.names) if body is None else body
        )

    def print_phis(self, params: list[Param], label: _Label) -> None:
        labels: list[str] = []
        phi_indices: list[int] | None = None
        for index, param in enumerate(params):
            name, source = self.format_value(param.name), param.source
            values = [self.format_value(edge.args[index]) for edge in label.edges]
            text = ""
            if source and source.name == name:
                if source.labels is not labels:
                    labels = source.labels
                    phi_indices = _find_phi_indices(label.predecessors, labels)
                if phi_indices is not None and values == [
                    source.values[phi_index] for phi_index in phi_indices
                ]:
                    text = source.text
            leading_text = source.leading_text if source else INDENT
            _append_separated(
                self.fragments, leading_text + (text or _format_phi(param, name, label, values))
            )

    def format_terminator(self, block: Block) -> str:
        terminator, source = block.terminator, block.source
        if isinstance(terminator, Opaque):
            if source and source.key and source.key[2] != [b.name for b in block.successors]:
                message = f"the successors of '{terminator.opcode}' cannot be changed"
                raise self.function.error(message, block)
            return self.function.rename_locals(terminator.text, self.renumbered.names)
        targets = [self.labels[edge.target].name for edge in terminator.edges]
        if source and source.key:
            value = terminator.value and self.format_value(terminator.value)
            if source.key == terminator.compute_key(value, targets):
                return self.text[source.terminator_offset : source.terminator_end]
        text = self.format_operation(terminator, targets)
        return text + _format_attachments(terminator.metadata) if terminator.metadata else text

    def format_operation(self, terminator: Terminator, targets: list[str]) -> str:
        if isinstance(terminator, Jump):
            return f"br label %{targets[0]}"
        if isinstance(terminator, Branch):
            condition = self.format_value(terminator.value)
            return f"br i1 {condition}, label %{targets[0]}, label %{targets[1]}"
        if isinstance(terminator, Switch):
            type_ = terminator.type
            cases = "".join(
                f"\n    {type_} {case}, label %{target}"
                for case, target in zip(terminator.cases, targets[1:], strict=True)
            )
            value = self.format_value(terminator.value)
            return f"switch {type_} {value}, label %{targets[0]} [{cases}\n  ]"
        if isinstance(terminator, Return) and terminator.type != "void":
            return f"ret {terminator.type} {self.format_value(terminator.value)}"
        if not terminator.opcode:
            raise self.function.error("a block was added and given no terminator")
        return "ret void" if isinstance(terminator, Return) else terminator.opcode
