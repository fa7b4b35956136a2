"""Seeded generator of small functions that stress a prover: `define i32 @f(i32 %a, i32 %b)`.

The graph is arbitrary, and its blocks are full of flags, selects and tests of small integers.
Unlike those of `shapes`, a function may loop forever, and may have undefined behavior on some
inputs: its phis carry undef and poison, which some statements tell apart.
"""

import random

_DECLARATIONS = "@cell = global i32 0\ndeclare void @emit(i32)\ndeclare i32 @wave(i32)\n"
_VARIABLES = {"x": "i32", "y": "i32", "p": "i1", "q": "i1"}
_PREDICATES = ("eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge")
INPUTS = [(a, b) for a in (0, 1, 2, 3, 4, 5, 6, 7, -1, -2) for b in (0, 1, 2, 3, 5, -1)]
"""Arguments on both sides of most constants in the functions."""


def generate(seed):
    """Return the text of a module whose @f has 4 to 10 blocks."""
    rng = random.Random(f"logic {seed}")
    block_count = rng.randint(4, 10)
    successors = [_choose_successors(rng, index, block_count) for index in range(block_count)]
    predecessors = [
        [source for source, targets in enumerate(successors) for t in targets if t == index]
        for index in range(block_count)
    ]
    blocks = [_BlockBuilder(rng, index, predecessors[index]) for index in range(block_count)]
    for block, targets in zip(blocks, successors, strict=True):
        block.fill(targets)
    lines = [line for block in blocks for line in block.format(blocks)]
    return "\n".join([_DECLARATIONS, "define i32 @f(i32 %a, i32 %b) {", *lines, "}\n"])


def _choose_successors(rng, index, block_count):
    if index == block_count - 1 or (index > 1 and rng.random() < 0.1):
        return []
    return [
        rng.randint(1, index) if index and rng.random() < 0.2 else rng.randrange(index + 1, last)
        for last in rng.choices((index + 2, block_count), k=rng.choice((1, 2, 2, 2, 3, 5)))
    ]


class _BlockBuilder:
    """Each block has a phi for each variable, so that every value is used only in its own block."""

    def __init__(self, rng, index, predecessors):
        self.rng, self.index, self.predecessors = rng, index, predecessors
        self.values = {name: f"%{name}{index}" for name in _VARIABLES}
        if not predecessors:
            self.values = {"x": "%a", "y": "%b", "p": "true", "q": "false"}
        self.lines = []

    def add(self, text):
        """Append the instruction `text`, and return the name of its result."""
        self.lines.append(f"%v{self.index}.{len(self.lines)} = {text}")
        return self.lines[-1].partition(" ")[0]

    def choose_integer(self):
        return self.rng.choice((self.values["x"], self.values["y"], "%a", "%b"))

    def choose_constant(self):
        return self.rng.randint(-2, 7)

    def choose_condition(self):
        rng, roll = self.rng, self.rng.random()
        if roll < 0.25:
            return self.values[rng.choice("pq")]
        if roll < 0.4:
            other = rng.choice((self.values["q"], "true", "false"))
            return self.add(f"{rng.choice(('and', 'or', 'xor'))} i1 {self.values['p']}, {other}")
        key = self.choose_integer()
        if roll < 0.55:
            opcode = rng.choice(("add", "sub", "add nsw", "add nuw", "sub nuw"))
            key = self.add(f"{opcode} i32 {key}, {self.choose_constant()}")
        flag = "samesign " if rng.random() < 0.05 else ""
        return self.add(f"icmp {flag}{rng.choice(_PREDICATES)} i32 {key}, {self.choose_constant()}")

    def add_statement(self):
        rng, roll, value = self.rng, self.rng.random(), self.choose_integer()
        target = rng.choice("xy")
        if roll < 0.2:
            self.lines.append(f"call void @emit(i32 {rng.choice((value, self.index))})")
        elif roll < 0.3:  # This is 0 for undef, and poison for poison.
            self.lines.append(f"call void @emit(i32 {self.add(f'and i32 {value}, 0')})")
        elif roll < 0.36:
            self.lines.append(f"store volatile i32 {value}, ptr @cell")
        elif roll < 0.42:
            self.values[target] = self.add("load volatile i32, ptr @cell")
        elif roll < 0.46:
            self.values[target] = self.add(f"call i32 @wave(i32 {value})")
        elif roll < 0.6:
            self.values[rng.choice("pq")] = self.choose_condition()
        elif roll < 0.7:
            operands = f"i1 {self.choose_condition()}, i32 {value}, i32 {self.choose_constant()}"
            self.values[target] = self.add(f"select {operands}")
        else:
            opcode = rng.choice(("add", "add", "add nuw", "and", "xor", "urem", "udiv"))
            operand = self.choose_integer() if rng.random() < 0.3 else rng.randint(1, 7)
            self.values[target] = self.add(f"{opcode} i32 {value}, {operand}")

    def fill(self, targets):
        """Add statements, and a terminator whose successors are the block indices `targets`."""
        rng = self.rng
        for _ in range(rng.choice((0, 0, 1, 2, 3))):
            self.add_statement()
        labels = [f"label %b{target}" for target in targets]
        if not labels:
            terminator = f"ret i32 {self.values['x']}" if rng.random() < 0.9 else "unreachable"
        elif len(labels) == 1:
            terminator = f"br {labels[0]}"
        elif len(labels) == 2:
            terminator = f"br i1 {self.choose_condition()}, {labels[0]}, {labels[1]}"
        else:
            pairs = zip(rng.sample(range(-1, 6), len(labels) - 1), labels[1:], strict=True)
            cases = "".join(f"    i32 {case}, {label}\n" for case, label in pairs)
            terminator = f"switch i32 {self.choose_integer()}, {labels[0]} [\n{cases}  ]"
        self.lines.append(terminator)

    def format(self, blocks):
        """Return the block's lines. `blocks` are all the blocks, already filled."""
        phis = []
        for name, type_ in _VARIABLES.items() if self.predecessors else ():
            incoming = {
                source: self._choose_incoming(blocks[source].values[name], type_)
                for source in dict.fromkeys(self.predecessors)
            }
            pairs = ", ".join(f"[ {incoming[source]}, %b{source} ]" for source in self.predecessors)
            phis.append(f"%{name}{self.index} = phi {type_} {pairs}")
        return [f"b{self.index}:", *(f"  {line}" for line in phis + self.lines)]

    def _choose_incoming(self, value, type_):
        constant = self.rng.choice(("true", "false")) if type_ == "i1" else self.choose_constant()
        return self.rng.choices((value, constant, "undef", "poison"), (80, 10, 6, 4))[0]
