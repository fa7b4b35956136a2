"""Chooses convergence control tokens that LLVM's verifier accepts.

The tokens that are usable at a point form a stack, since their regions must nest: a use pops the
tokens above it, and a join retains those that are on every forward edge's stack. Inside a loop,
only its heart and the tokens above it are usable. A loop's heart stays on the stack after the loop,
which gives uses on break paths and after the exit. A cycle with two entries cannot have a heart, so
each call in one gets an anchor.
"""

from dataclasses import dataclass

DECLARATIONS = [
    f"declare token @llvm.experimental.convergence.{kind}()" for kind in ("entry", "loop", "anchor")
]
BUNDLE = ' [ "convergencectrl"(token {}) ]'
_CALL = "call token @llvm.experimental.convergence."


@dataclass(eq=False)
class _Token:
    value: object
    below: "_Token | None"
    height: int


class TokenGenerator:
    """The token stacks.

    Call `enter_block` in reverse post-order, and `choose_token` for each call.
    """

    def __init__(self, graph, rng):
        self.graph, self.rng = graph, rng
        self.headers, self.parent_headers = graph.find_natural_loops()
        self.irreducible_blocks = graph.find_irreducible_nodes()
        self.hearts, self.tops = {}, {}

    def enter_block(self, index, block):
        self.index, self.block = index, block
        if index == 0:
            value = block.add("token", _CALL + "entry()", keep=True)
            self.entry = self.tops[0] = _Token(value, None, 0)
        elif index in self.irreducible_blocks:
            self.tops[index] = self.entry
        else:
            predecessors = self.graph.predecessors[index]
            self.tops[index] = _find_common_token(
                [self.tops[node] for node in predecessors if node in self.tops]
            )
            if self.headers.get(index) == index:
                self._add_heart()

    def choose_token(self):
        if self.index in self.irreducible_blocks:
            return self.block.add("anchor", _CALL + "anchor()")
        draw = self.rng.random()
        if draw < 0.15:
            self._push(self.block.add("anchor", _CALL + "anchor()"))
        elif draw < 0.6:
            self.tops[self.index] = self.hearts.get(self.headers.get(self.index), self.entry)
        return self.tops[self.index].value

    def _add_heart(self):
        if self.rng.random() < 0.9:
            self.tops[self.index] = self.hearts.get(self.parent_headers.get(self.index), self.entry)
        outer = self.tops[self.index].value
        heart = self.block.add("heart", _CALL + "loop()" + BUNDLE, outer, keep=True)
        self.hearts[self.index] = self._push(heart)

    def _push(self, value):
        top = self.tops[self.index]
        self.tops[self.index] = _Token(value, top, top.height + 1)
        return self.tops[self.index]


def _find_common_token(tops):
    common = tops[0]
    for other in tops:
        while other is not common:
            if other.height > common.height:
                other = other.below
            else:
                common = common.below
    return common
