"""Instructions as text templates, with dead code elimination, naming and printing."""

from dataclasses import dataclass, field
from itertools import count


@dataclass(eq=False, slots=True)
class Instruction:
    """An instruction whose `template` has a `{}` for each operand.

    An unnamed one is void and always live.
    """

    name: str
    template: str
    operands: tuple
    live: bool = False

    def __str__(self):
        return "%" + self.name


@dataclass(eq=False, slots=True)
class Block:
    name: str
    body: list = field(default_factory=list)
    terminator: "Instruction | None" = None

    def __str__(self):
        return "%" + self.name

    def add(self, name, template, *operands, keep=False):
        self.body.append(Instruction(name, template, operands, live=keep or not name))
        return self.body[-1]


def remove_dead_code(blocks):
    """Remove the instructions of `blocks` that no side effect or terminator uses."""
    stack = [block.terminator for block in blocks]
    stack += [value for block in blocks for value in block.body if value.live]
    while stack:
        for operand in stack.pop().operands:
            if isinstance(operand, Instruction) and not operand.live:
                operand.live = True
                stack.append(operand)
    for block in blocks:
        block.body = [value for value in block.body if value.live]


def assign_names(blocks, numbered):
    numbers, last_suffix = count(), {}
    for block in blocks:
        for value in (block, *block.body):
            if value.name and numbered:
                value.name = str(next(numbers))
            elif value.name:
                suffix = last_suffix[value.name] = last_suffix.get(value.name, -1) + 1
                value.name += str(suffix or "")


def format_blocks(blocks):
    for block in blocks:
        # Compilers omit the label of a numbered entry block, which still takes a number.
        if block.name != "0":
            yield f"{block.name}:"
        for value in (*block.body, block.terminator):
            text = value.template.format(*value.operands)
            yield f"  {value} = {text}" if value.name else f"  {text}"
