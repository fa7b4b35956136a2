"""The region tree: straight-line code, selection constructs and loops, with explicit data flow.

A region is a list of nodes and a region terminator (`End`). Each terminator that exits a construct
has one value for each of that construct's outputs.
"""

from __future__ import annotations

from typing import Final, NamedTuple, final

from mypy_extensions import mypyc_attr

from ..ir import Block, Instruction, Operand, Param, Terminator, Value
from ..ir.instructions import parse_instructions


class Origin(NamedTuple):
    """The source terminator of a test, and its branch weights in the order of the test's arms."""

    terminator: Terminator
    weights: list[int] | None


@final
@mypyc_attr(serializable=True)
class Code:
    """Straight-line code: `copies` are bound first, and then `instructions` run."""

    __slots__ = ("block", "copies", "synthetic_instructions")

    def __init__(self, block: Block | None = None) -> None:
        self.block = block
        """The source block, or None for code that computes only a flag or a selector."""
        self.copies: list[tuple[Param, Value]] = []
        """The source phis that have only one incoming value remaining, each with that value."""
        self.synthetic_instructions: list[str] = []

    @property
    def instructions(self) -> list[Instruction]:
        source_instructions = self.block.instructions if self.block else []
        return source_instructions + list(
            parse_instructions("\n".join(self.synthetic_instructions))
        )


@mypyc_attr(serializable=True)
class Construct:
    """An `If`, a `Switch` or a `Loop`."""

    __slots__ = ("inputs", "outputs")

    def __init__(self) -> None:
        self.inputs: list[Operand] = []
        """The live-in values. Only `region_tree` computes them."""
        self.outputs: list[Param] = []
        """The live-out values that it defines."""

    @property
    def regions(self) -> list[Region]:
        raise NotImplementedError


class If(Construct):
    __match_args__: Final = ("condition", "then", "otherwise")
    __slots__ = ("condition", "is_uniform", "origin", "otherwise", "then")

    def __init__(
        self, condition: str, then: Region, otherwise: Region, origin: Origin | None
    ) -> None:
        self.inputs, self.outputs = [], []
        self.condition = condition
        self.then = then
        self.otherwise = otherwise
        self.origin = origin
        self.is_uniform = False
        """Whether its arms end in gotos. See `Label`."""

    @property
    def regions(self) -> list[Region]:
        return [self.then, self.otherwise]


class Case(NamedTuple):
    values: list[str]
    """The case values, or an empty list for the default."""
    body: Region


class Switch(Construct):
    """A multiway selection. Exactly one case is the default, and no two cases share a value."""

    __match_args__: Final = ("type", "value", "cases")
    __slots__ = ("cases", "origin", "type", "value")

    def __init__(self, type: str, value: str, origin: Origin | None) -> None:
        super().__init__()
        self.type = type
        self.value = value
        self.cases: list[Case] = []
        self.origin = origin

    @property
    def regions(self) -> list[Region]:
        return [case.body for case in self.cases]


class Loop(Construct):
    """A loop that runs `body` with `state` bound to `initial`, and again for each `Continue` or
    `Repeat`.

    A `continue_target` runs after each `Continue`, whose values then bind its `params`. Only the
    scope-nested and SPIR-V forms have continue targets.
    """

    __match_args__: Final = ("state", "initial", "body")
    __slots__ = ("body", "continue_target", "hint", "initial", "state")

    def __init__(self, body: Region) -> None:
        super().__init__()
        self.state: list[Param] = []
        self.initial: list[Value] = []
        self.body = body
        self.continue_target: Region | None = None
        self.hint: str | None = None
        """The `!llvm.loop` node."""

    @property
    def regions(self) -> list[Region]:
        return [self.body, self.continue_target] if self.continue_target else [self.body]


class Label(Construct):
    """The target of gotos. Only Flow form has labels, where it preserves uniform branches."""

    __slots__ = ("previous_end",)

    def __init__(self, before: End) -> None:
        super().__init__()
        self.previous_end = before
        """The terminator of the preceding code, which does not fall through to the label."""

    @property
    def regions(self) -> list[Region]:
        return []


@mypyc_attr(serializable=True)
class End:
    """A region terminator."""

    __match_args__: Final = ("values",)
    __slots__ = ("values",)

    def __init__(self, values: list[Value] | None = None) -> None:
        self.values = [] if values is None else values


class Yield(End):
    """An exit from an arm to the code after its `If` or `Switch`. `values` are the outputs."""

    __slots__ = ()


class Break(End):
    """An exit from `target`, the innermost loop or switch. `values` are its outputs."""

    __slots__ = ("target",)

    def __init__(self, target: Loop | Switch) -> None:
        super().__init__()
        self.target = target


class Continue(End):
    """A back edge of the innermost loop. `values` are its next state."""

    __slots__ = ()


class Repeat(End):
    """A loop's tail test, which takes the back edge with `values` if `condition` equals `when`.

    Otherwise it exits with `outputs`. With no condition it always takes the back edge.
    """

    __slots__ = ("condition", "origin", "outputs", "when")

    def __init__(self) -> None:
        super().__init__()
        self.condition: str | None = None
        self.when = True
        self.outputs: list[Value] = []
        self.origin: Origin | None = None


class Goto(End):
    """A jump to a `Label`, with its outputs, or to a loop's header, with its next state."""

    __slots__ = ("target",)

    def __init__(self) -> None:
        super().__init__()
        self.target: Construct | None = None


class Return(End):
    """A return from the function. `values` has the result, if there is one."""

    __slots__ = ()


class Unreachable(End):
    """An unreachable end: the source has `unreachable`, or the last node never exits."""

    __slots__ = ()


Node = Code | If | Switch | Loop | Label
NEVER: Final = Unreachable()


@final
@mypyc_attr(serializable=True)
class Region:
    __slots__ = ("end", "nodes", "params")

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.end: End = NEVER
        self.params: list[Param] = []
        """The parameters of a loop's continue target. Empty for any other region."""

    @property
    def has_no_code(self) -> bool:
        """Whether all of its nodes are `Code` with no instructions."""
        return all(
            type(node) is Code and not node.block and not node.synthetic_instructions
            for node in self.nodes
        )

    def clear(self) -> None:
        """Release the nodes now: a `Break` forms a reference cycle, which is slow to collect."""
        self.nodes.clear()
        self.end = NEVER


def collect_regions(root: Region) -> list[Region]:
    """Return `root` and all regions nested in it, in preorder."""
    regions, stack = [], [root]
    while stack:
        regions.append(region := stack.pop())
        for node in reversed(region.nodes):
            if not isinstance(node, Code):
                for child in reversed(node.regions):
                    stack.append(child)
    return regions
