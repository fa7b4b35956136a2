"""A function as the simulation reads it: blocks of statements over variables.

Every terminator becomes a key and some edges, each taken for a set of the key's values. A return
is a jump to a virtual exit block, whose phi holds the result. A terminator such as `invoke` is a
side effect that yields the index of a successor, followed by a switch on that index.
"""

from __future__ import annotations

from typing import Final, final

from ..ir import Block, Branch, Function, Instruction, Jump, Opaque, Return, Switch
from ..ir.templates import Template
from ..ir.types import Type
from .intervals import Intervals, complement_set, normalize_ranges
from .patterns import Pattern, PatternTable
from .result import ProofError
from .terms import Term, get_integer

_IF_TRUE: Final[Intervals] = [(1, 1)]
_IF_FALSE: Final[Intervals] = [(0, 0)]
_ALWAYS: Final[Intervals] = [(0, 1)]
_SUCCESSOR_BITS: Final = 32


@final
class Variable:
    """An SSA value, or a constant argument of an edge or a terminator."""

    __slots__ = (
        "default",
        "index",
        "is_constant",
        "is_negated",
        "is_tested",
        "last_use",
        "live_nodes",
        "name",
        "node",
        "partner",
        "user_nodes",
    )

    def __init__(self, name: str, node: Node, index: int) -> None:
        self.name = name
        self.node = node
        self.index = index
        """The index of its definition among the statements of `node`. It is -1 for a phi."""
        self.is_constant = False
        self.last_use = -1
        """The index of the last statement of `node` that reads it. The terminator comes last."""
        self.user_nodes: list[Node] | None = None
        """The other nodes that read it."""
        self.live_nodes: set[Node] | None = None
        """A cache for `liveness.py`."""
        self.is_tested = False
        """Whether it may decide a branch or a select. `flags.py` sets it."""
        self.partner: Variable | None = None
        """The variable of the other function that it equals unless a state says otherwise."""
        self.is_negated = False
        """Whether it is the negation of `partner`. Only a variable of the output can be."""
        self.default: Term | None = None
        """Its term unless a state gives it another. Partners get one when it is first needed."""

    def add_use(self, node: Node) -> None:
        """Record a read in `node`, after the statements that it has so far."""
        if self.node is node:
            self.last_use = len(node.statements)
        elif self.user_nodes is None:
            self.user_nodes = [node]
        elif self.user_nodes[-1] is not node:
            self.user_nodes.append(node)


@final
class Phi:
    __slots__ = ("flags", "type", "variable")

    def __init__(self, variable: Variable, type_: Type, flags: str) -> None:
        self.variable = variable
        self.type = type_
        self.flags = flags


@final
class Statement:
    __slots__ = ("operands", "pattern", "result")

    def __init__(self, pattern: Pattern, operands: list[Variable], result: Variable | None) -> None:
        self.pattern = pattern
        self.operands = operands
        """One for each placeholder of the pattern's template."""
        self.result = result

    def format(self) -> str:
        """Return the instruction's text."""
        variables = [self.result, *self.operands] if self.result else self.operands
        return self.pattern.template.format([variable.name for variable in variables])


@final
class Transition:
    """All the edges from one node to `target`."""

    __slots__ = ("arguments", "target", "values")

    def __init__(self, target: Node, arguments: list[Variable], values: Intervals) -> None:
        self.target = target
        self.arguments = arguments
        self.values = values
        """The values of the node's key for which it is taken."""


@final
class Node:
    """A reachable block, or the virtual exit. One with no transition is `unreachable` otherwise."""

    __slots__ = (
        "bits",
        "block",
        "cases",
        "is_loop_header",
        "key",
        "key_definition",
        "phis",
        "position",
        "predecessors",
        "rank",
        "statements",
        "transitions",
    )

    def __init__(self, block: Block, rank: int) -> None:
        self.block = block
        self.rank = rank
        """Its index in reverse post-order."""
        self.position = 0
        """The size of all nodes of a lower rank."""
        self.phis: list[Phi] = []
        self.statements: list[Statement] = []
        self.key: Variable | None = None
        """The value that the terminator tests, if it tests one."""
        self.key_definition: Statement | None = None
        """The compare in another node that defines `key`. `liveness.py` sets it."""
        self.bits = 1
        """The width of `key`."""
        self.transitions: list[Transition] = []
        self.cases: dict[int, Transition] | None = None
        """For a switch, the transition of each case value."""
        self.predecessors: list[Node] = []
        self.is_loop_header = False
        """Whether it is the target of a retreating edge. Every cycle has such a node."""

    def format_instruction(self, index: int) -> str:
        """Return the text of statement `index`, or an outline of the terminator."""
        if index < len(self.statements):
            return self.statements[index].format()
        terminator = self.block.terminator
        labels = [f"label %{edge.target.name}" for edge in terminator.edges[:2]]
        labels += ["..."] * (len(terminator.edges) > 2)
        operands = ", ".join([terminator.value, *labels] if terminator.value else labels)
        return f"{terminator.opcode} {operands}".rstrip()


@final
class Program:
    """The reachable part of `function`, whose instructions belong to `patterns`."""

    def __init__(self, function: Function, patterns: PatternTable) -> None:
        self._patterns = patterns
        self._variables: dict[str, Variable] = {}
        blocks = _order_blocks(function.blocks[0])
        self._nodes = {block: Node(block, rank) for rank, block in enumerate(blocks)}
        self.nodes = list(self._nodes.values())
        self.entry = self.nodes[0]
        self.exit = Node(Block("<exit>"), len(blocks))
        self.arguments = [self._define(value, self.entry, -1) for _, value in function.arguments]
        self.size = 0
        """The number of nodes, phis, statements and transitions."""
        # A definition dominates its uses, so in this order it is decoded before them.
        for node in self.nodes:
            node.position = self.size
            self._decode_body(node)
            self._decode_terminator(node)
            self.size += 1 + len(node.phis) + len(node.statements) + len(node.transitions)

    def discard(self) -> None:
        """Break the reference cycles, so that no garbage collection is needed to free it."""
        for variable in self._variables.values():
            variable.partner = None
        for node in [*self.nodes, self.exit]:
            node.phis.clear()
            node.statements.clear()
            node.transitions.clear()
            node.predecessors.clear()
            node.key = node.key_definition = node.cases = None

    def _parse_type(self, text: str) -> Type:
        return self._patterns.module.types.parse(text)

    def _define(self, name: str, node: Node, index: int) -> Variable:
        variable = self._variables[name] = Variable(name, node, index)
        return variable

    def _use(self, name: str, node: Node) -> Variable:
        """Return the variable `name`, and record that the next statement of `node` reads it."""
        variable = self._variables.get(name)
        if variable is None:
            raise ProofError(f"{name} is read where its definition does not dominate")
        variable.add_use(node)
        return variable

    def _use_value(self, type_text: str, value: str | None, node: Node) -> Variable:
        """Return the variable for `value`, a local name or a constant of `type_text`."""
        assert value
        if value[0] == "%":
            return self._use(value, node)
        constant = Variable(value, node, -1)
        constant.is_constant = True
        constant.default = self._patterns.terms.parse_constant(type_text, value)
        return constant

    def _decode_body(self, node: Node) -> None:
        block = node.block
        for param in block.params:
            node.phis.append(
                Phi(self._define(param.name, node, -1), self._parse_type(param.type), param.flags)
            )
        if not block.body.isspace():
            templates, names = self._patterns.reader.read(block.body)
            start = 0
            for template in templates:
                if not template.is_ignored:
                    self._add_statement(node, template, names, start)
                start += template.name_count

    def _add_statement(self, node: Node, template: Template, names: list[str], start: int) -> None:
        """Append to `node` the statement of `template`, whose names begin at `names[start]`."""
        operands: list[Variable] = []
        for index in range(start + int(template.has_result), start + template.name_count):
            operands.append(self._use(names[index], node))
        index = len(node.statements)
        result = self._define(names[start], node, index) if template.has_result else None
        node.statements.append(Statement(self._patterns.get_pattern(template), operands, result))

    def _decode_terminator(self, node: Node) -> None:
        terminator = node.block.terminator
        if isinstance(terminator, Jump):
            self._add_edge(node, 0, _ALWAYS)
        elif isinstance(terminator, Branch):
            node.key = self._use_value("i1", terminator.value, node)
            if terminator.edges[0].target is terminator.edges[1].target:
                self._add_edge(node, 0, _ALWAYS)
            else:
                self._add_edge(node, 0, _IF_TRUE)
                self._add_edge(node, 1, _IF_FALSE)
        elif isinstance(terminator, Switch):
            self._decode_switch(node, terminator)
        elif isinstance(terminator, Return):
            arguments: list[Variable] = []
            if terminator.value is not None:
                arguments.append(self._use_value(terminator.type, terminator.value, node))
                result = Variable("<result>", self.exit, -1)
                result.last_use = 0
                self.exit.phis = [Phi(result, self._parse_type(terminator.type), "")]
            self._add_transition(node, Transition(self.exit, arguments, _ALWAYS))
        elif isinstance(terminator, Opaque):
            self._decode_opaque_terminator(node, terminator)

    def _decode_switch(self, node: Node, switch: Switch) -> None:
        terms = self._patterns.terms
        node.key = self._use_value(switch.type, switch.value, node)
        node.bits = self._parse_type(switch.type).bits
        case_values: list[int] = []
        for case in switch.cases:
            value = get_integer(terms.parse_constant(f"i{node.bits}", case))
            if value is None:
                raise ProofError(f"the case value '{case}' is not an integer literal")
            case_values.append(value)
        self._add_cases(node, case_values)

    def _decode_opaque_terminator(self, node: Node, terminator: Opaque) -> None:
        names: list[str] = []
        template = self._patterns.reader.read_instruction(Instruction(terminator.text), names)
        self._add_statement(node, template, names, 0)
        if terminator.edges:
            # A `blockaddress` is compared by its label, so the labels of `indirectbr` must agree.
            is_indirect = terminator.opcode == "indirectbr"
            labels = [edge.target.name if is_indirect else "" for edge in terminator.edges]
            text = f'successor "{" ".join(labels).encode().hex()}"'
            name = f"<successor of {node.block.name}>"
            self._add_statement(node, Template(text, "successor", True, False), [name], 0)
            node.key, node.bits = self._use(name, node), _SUCCESSOR_BITS
            self._add_cases(node, list(range(1, len(labels))))

    def _add_cases(self, node: Node, case_values: list[int]) -> None:
        """Add transitions for a switch whose edge 0 is the default, and whose edge i + 1 is taken
        for `case_values[i]`."""
        edges = node.block.terminator.edges
        ranges = [(value, value) for value in case_values]
        ranges_by_target = {edges[0].target: complement_set(normalize_ranges(ranges), node.bits)}
        for index in range(len(ranges)):
            ranges_by_target.setdefault(edges[index + 1].target, []).append(ranges[index])
        transitions: dict[Block, Transition] = {}
        for index, edge in enumerate(edges):
            if edge.target not in transitions:
                values = normalize_ranges(ranges_by_target[edge.target])
                transitions[edge.target] = self._add_edge(node, index, values)
        node.cases = {
            value: transitions[edges[index + 1].target] for index, value in enumerate(case_values)
        }

    def _add_edge(self, node: Node, edge_index: int, values: Intervals) -> Transition:
        edge = node.block.terminator.edges[edge_index]
        arguments: list[Variable] = []
        for param, value in zip(edge.target.params, edge.args):
            arguments.append(self._use_value(param.type, value, node))
        return self._add_transition(node, Transition(self._nodes[edge.target], arguments, values))

    def _add_transition(self, node: Node, transition: Transition) -> Transition:
        node.transitions.append(transition)
        transition.target.predecessors.append(node)
        if transition.target.rank <= node.rank:
            transition.target.is_loop_header = True
        return transition


def _order_blocks(entry: Block) -> list[Block]:
    """Return the blocks that `entry` reaches, in reverse post-order."""
    postorder: list[Block] = []
    visited = {entry}
    stack, edge_indices = [entry], [0]
    while stack:
        edges, index = stack[-1].terminator.edges, edge_indices[-1]
        if index == len(edges):
            postorder.append(stack.pop())
            edge_indices.pop()
        else:
            edge_indices[-1] = index + 1
            target = edges[index].target
            if target not in visited:
                visited.add(target)
                stack.append(target)
                edge_indices.append(0)
    postorder.reverse()
    return postorder
