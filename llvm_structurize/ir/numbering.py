"""Numbered blocks and values, which LLVM requires in ascending order, and older LLVM without gaps.

An unnamed argument, block or result implicitly takes the next number. The parser makes those
numbers explicit, so that blocks can move. The printer reassigns them if their order changed.
"""

from __future__ import annotations

from typing import Final, final

from .cfg import Block, Opaque
from .errors import UnsupportedError
from .function_body import FunctionBody
from .instructions import VALUE_OPCODES, Operand, parse_instructions
from .lexer import canonicalize_value, compile_pattern, find_name_end, is_digit_at, mask_text
from .names import find_block_addresses, find_definitions
from .text_edits import Edits, apply_edits

_NUMBERED_RESULT: Final = compile_pattern(r"%0*(\d+)\s*=")
_NUMBERED_USE: Final = compile_pattern(r"%(\d+)")
_WORD: Final = compile_pattern(r"[a-z_]+")
_VOID_CALL: Final = compile_pattern(r" call (?:[a-z_]+ )?void @")
_UNNAMED: Final = ("", '""', '%""')


def find_numbered_names(blocks: list[Block], other_names: set[str] | None = None) -> list[str]:
    """Return the numbered names that `blocks` define, in order. Add the rest to `other_names`."""
    numbers: list[str] = []
    for block in blocks:
        if other_names is not None or is_digit_at(block.name, 0):
            _classify_name("%" + block.name, numbers, other_names)
        for param in block.params:
            _classify_name(param.name, numbers, other_names)
        for name in block.definitions:
            _classify_name(name, numbers, other_names)
        if isinstance(block.terminator, Opaque):
            for name in find_definitions(block.terminator.text):
                _classify_name(name, numbers, other_names)
    return numbers


def _classify_name(name: str, numbers: list[str], other_names: set[str] | None) -> None:
    if is_digit_at(name, 1):
        numbers.append(name)
    elif other_names is not None:
        other_names.add(name)


def make_numbers_explicit(function: FunctionBody) -> None:
    """Name the unnamed arguments, blocks and results of `function`, if numbers matter."""
    counter = _SlotCounter()
    for index, (type_, source_name) in enumerate(function.arguments):
        if (name := counter.assign_name(source_name, "%")) != source_name:
            function.arguments[index] = Operand(type_, name)
    first = counter.next_number
    blocks = function.blocks
    blocks[0].name = counter.assign_name(blocks[0].name, "")
    used_names = function.used_names
    used_names.update([argument.value for argument in function.arguments])
    numbers = function.numbered_names = find_numbered_names(blocks, used_names)
    has_unnamed = any(
        b.name in _UNNAMED or any(p.name in _UNNAMED for p in b.params) for b in blocks
    )
    if not has_unnamed and len(numbers) <= blocks[0].name.isdigit():
        start, end = function.definition.start, function.definition.end
        if not _NUMBERED_USE.search(function.module_text.masked, start, end):
            return
    if has_unnamed or not _has_no_gap(numbers, first):
        first_block = 0
    else:
        # With no gap, an unnamed result can only follow the last number.
        first_block = next(
            (i for i in reversed(range(len(blocks))) if find_numbered_names([blocks[i]])), 0
        )
        if not any(_may_have_unnamed_result(block) for block in blocks[first_block:]):
            return
        counter.next_number = first + len(numbers) - len(find_numbered_names(blocks[first_block:]))
    if sum(counter.number_block(block) for block in blocks[first_block:]) or has_unnamed:
        function.numbered_names = find_numbered_names(blocks)


def _may_have_unnamed_result(block: Block) -> bool:
    """Return False if each opcode with a result after the last number in `block` is named."""
    masked = mask_text(block.body)
    if isinstance(block.terminator, Opaque) or '"' in masked:
        return True
    if block.definitions and is_digit_at(block.definitions[-1], 1):
        masked = masked[masked.rindex("=") :]
    words: list[str] = _WORD.findall(masked)
    opcode_count = sum([word in VALUE_OPCODES for word in words])
    return opcode_count > masked.count("=") + len(_VOID_CALL.findall(masked))


class _SlotCounter:
    def __init__(self) -> None:
        self.next_number = 0

    def assign_name(self, name: str, sigil: str) -> str:
        if name in _UNNAMED:
            name = f"{sigil}{self.next_number}"
        if is_digit_at(name, len(sigil)):
            self.next_number = int(name[len(sigil) :]) + 1
        return name

    def number_block(self, block: Block) -> bool:
        """Number the unnamed parts of `block`, and return whether an instruction was unnamed."""
        block.name = self.assign_name(block.name, "")
        for param in block.params:
            param.name = self.assign_name(param.name, "%")
        body, block.body = block.body, self._number_results(block.body)
        if isinstance(block.terminator, Opaque):
            self._number_results(block.terminator.text)
        return body != block.body

    def _number_results(self, text: str) -> str:
        results = list(_NUMBERED_RESULT.finditer(mask_text(text)))
        start = 0
        if results and int(results[-1][1]) - self.next_number + 1 == len(results):
            start = results[-1].start()
        edits: Edits = {}
        for instruction in parse_instructions(text[start:]):
            if instruction.result and instruction.result not in _UNNAMED:
                self.assign_name(instruction.result, "%")
            elif instruction.has_result:
                offset = start + instruction.offset
                name = self.assign_name("", "%") + ("" if instruction.result else " = ")
                edits[offset] = offset + len(instruction.result or ""), name
        return apply_edits(text, edits) if edits else text


@final
class Renumbering:
    """The renaming that restores the ascending order of a function's numbers."""

    def __init__(self, numbers: list[str], ascending_names: list[str]) -> None:
        """Map each of `numbers` to the element of `ascending_names` at the same index."""
        self.names = {old: new for old, new in zip(numbers, ascending_names) if old != new}
        """The new name of each value or block that changes. Both have their sigil."""

    def rename_values(self, text: str) -> str | None:
        """Return the instructions `text` renumbered, or None if it may have a comment or a string.

        Every numbered name in `text` must be a value.
        """
        if '"' in text or ";" in text or "/" in text:
            return None
        # `apply_edits` would sort the names again, which adds 3% to a run on clang's output.
        fragments: list[str] = []
        copied_end = 0
        start = text.find("%")
        while start >= 0:
            if is_digit_at(text, start + 1):
                end: int = find_name_end(text, start + 1)
                if name := self.names.get(canonicalize_value(text[start:end])):
                    fragments.append(text[copied_end:start])
                    fragments.append(name)
                    copied_end = end
            start = text.find("%", start + 1)
        fragments.append(text[copied_end:])
        return "".join(fragments)


def compute_renumbering(function: FunctionBody) -> Renumbering:
    """Return the renumbering of `function`, which is empty if its numbers are in source order."""
    numbers = find_numbered_names(function.blocks) if function.numbered_names else []
    if numbers == function.numbered_names:
        return Renumbering([], [])
    numbered = [value for _, value in function.arguments if is_digit_at(value, 1)]
    first = int(numbered[-1][1:]) + 1 if numbered else 0
    if len(numbers) <= len(function.numbered_names) and _has_no_gap(function.numbered_names, first):
        return Renumbering(numbers, function.numbered_names)
    return Renumbering(numbers, [f"%{first + index}" for index in range(len(numbers))])


def _has_no_gap(numbers: list[str], first: int) -> bool:
    """Return whether the ascending `numbers` are consecutive, starting at `first`."""
    return not numbers or int(numbers[-1][1:]) - first + 1 == len(numbers)


def check_block_addresses(function: FunctionBody, renumbering_map: Renumbering) -> None:
    """Raise `UnsupportedError` if a `blockaddress` of a block of `function` would dangle.

    One in the function's body is renumbered with its block, and may itself have been removed as
    dead code. One anywhere else keeps the block's original name.
    """
    addresses = function.module_text.block_addresses.get(function.name)
    if not addresses:
        return
    names = {block.name for block in function.blocks}
    address_taken = _find_address_taken_blocks(function)
    for name, offset in addresses:
        if function.definition.start + len(function.header) <= offset < function.definition.end:
            is_broken = name not in names and name in address_taken
        else:
            is_broken = name not in names or "%" + name in renumbering_map.names
        if is_broken:
            change = "renumbered" if name in names else "removed"
            message = f"in function @{function.name}: blockaddress of %{name}, which is {change}"
            raise UnsupportedError(message, function.module_text.text, offset)


def _find_address_taken_blocks(function: FunctionBody) -> set[str]:
    """Return the names of the blocks of `function` whose address its own body takes."""
    fragments = []
    for block in function.blocks:
        terminator = block.terminator
        fragments += [block.body, terminator.value or "", *terminator.metadata.values()]
        fragments += [arg or "" for edge in terminator.edges for arg in edge.args]
        if isinstance(terminator, Opaque):
            fragments.append(terminator.text)
    text = "\n".join(fragments)
    return {name for name, _ in find_block_addresses(text, mask_text(text)).get(function.name, [])}
