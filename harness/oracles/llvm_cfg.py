"""Compares the parser's control-flow graph with the one in llvmlite's objects.

A name may be absent, quoted or escaped, so both sides identify a block by its index, and a value by
its location: (block, instruction), or ("argument", index).
"""

import re
from typing import NamedTuple
from urllib.parse import unquote

import llvmlite.binding as llvm

from llvm_structurize import parse_module

_KINDS = llvm.ValueKind


class BlockSummary(NamedTuple):
    name: str
    size: int
    opcode: str
    successors: list
    operand: object
    phis: list


def assert_same_cfg(text):
    """Assert that both parsers find the same blocks, edges, phis and block sizes in `text`."""
    module = parse_module(text)
    actual = [_summarize_parsed(function) for function in module.functions]
    with llvm.create_context() as context, llvm.parse_assembly(module.text, context) as parsed:
        # LLVM lists a function where it is defined, even if it was used earlier.
        expected = [_summarize_llvm(f) for f in parsed.functions if not f.is_declaration]
    assert [name for name, _ in actual] == [name for name, _ in expected]
    for (name, our_blocks), (_, llvm_blocks) in zip(actual, expected, strict=True):
        assert len(our_blocks) == len(llvm_blocks), (
            f"@{name}: {len(our_blocks)} blocks, LLVM has {len(llvm_blocks)}"
        )
        for index, (our_block, llvm_block) in enumerate(zip(our_blocks, llvm_blocks, strict=True)):
            assert our_block == llvm_block, (
                f"@{name}, block {index}:\n  ours {our_block}\n  LLVM {llvm_block}"
            )


def print_with_llvm(text):
    """Verify `text`, and return it as LLVM prints it, without comments or its layout."""
    with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        module.verify()
        return re.sub(r" *; preds = .*", "", str(module))


def _decode_name(text):
    """Return the name that LLVM stores for `text`, which may be quoted. A number is unnamed."""
    if text.isdigit():
        return ""
    escaped = text.strip('"').replace("%", "%25").replace("\\\\", "%5C")
    return unquote(re.sub(r"\\(?=[0-9a-fA-F]{2})", "%", escaped))


def _summarize_parsed(function):
    locations = {name: ("argument", index) for index, (_, name) in enumerate(function.arguments)}
    sizes = []
    for block_index, block in enumerate(function.blocks):
        # LLVM turns these calls into records, which are not instructions.
        body = [i.result for i in block.instructions if not i.is_debug]
        results = [*(param.name for param in block.params), *body]
        locations.update((name, (block_index, index)) for index, name in enumerate(results))
        sizes.append(len(results) + 1)

    def identify_value(text):
        if text[0] == "%":
            return locations.get(text, "terminator")
        text = {"true": "1", "false": "0"}.get(text, text)
        return int(text) % 2 if re.fullmatch(r"-?\d+", text) else "constant"

    index_of = {block: index for index, block in enumerate(function.blocks)}
    incoming = function.incoming()
    return _decode_name(function.name), [
        BlockSummary(
            _decode_name(block.name),
            size,
            block.terminator.opcode,
            [index_of[target] for target in block.successors],
            block.terminator.value and identify_value(block.terminator.value),
            [
                (
                    _decode_name(p.name[1:]),
                    [(index_of[b], identify_value(e.args[i])) for b, e in incoming[block]],
                )
                for i, p in enumerate(block.params)
            ],
        )
        for block, size in zip(function.blocks, sizes, strict=True)
    ]


def _summarize_llvm(function):
    blocks = {block: list(block.instructions) for block in function.blocks}
    index_of = {block: index for index, block in enumerate(blocks)}
    locations = {argument: ("argument", index) for index, argument in enumerate(function.arguments)}
    for block_index, instructions in enumerate(blocks.values()):
        locations.update((i, (block_index, index)) for index, i in enumerate(instructions))
        locations[instructions[-1]] = "terminator"

    def identify_value(operand):
        if operand.value_kind == _KINDS.constant_int and not operand.type.is_vector:
            # The lowest bit is the same whichever sign and width the text had.
            return operand.get_constant_value() % 2
        return locations.get(operand, "constant")

    def summarize_phi(instruction):
        pairs = zip(instruction.incoming_blocks, instruction.operands, strict=True)
        entries = [(index_of[source], identify_value(operand)) for source, operand in pairs]
        return instruction.name, sorted(entries, key=lambda entry: entry[0])

    def summarize_block(block, instructions):
        opcode, operands = instructions[-1].opcode, list(instructions[-1].operands)
        targets = [index_of[o] for o in operands if o.value_kind == _KINDS.basic_block]
        has_operand = opcode in ("br", "switch", "ret") and len(operands) > len(targets)
        return BlockSummary(
            block.name,
            len(instructions),
            opcode,
            # A branch stores its targets in reverse order.
            targets[::-1] if opcode == "br" else targets,
            identify_value(operands[0]) if has_operand else None,
            [summarize_phi(i) for i in instructions if i.opcode == "phi"],
        )

    return function.name, [summarize_block(*item) for item in blocks.items()]
