"""Finds the objects that each pointer may address, and the alignment of its offset.

This is Andersen's inclusion-based analysis: flow-insensitive, with one set of contents for each
object. It iterates in reverse post-order to a fixed point, and visits only the instructions that
handle addresses and the integer arithmetic that their offsets depend on. An instruction is visited
again only if an operand's facts or the contents of memory have changed.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

from ....analysis.cfg import ControlFlowGraph
from ....ir import Block, Function, Module
from ....ir.constants import Aggregate, Constant, Expression, Global, Integer, Null, parse_constant
from ....ir.data_layout import DataLayout
from ....ir.operations import Operation, TypedOperand, decode_expression
from ....ir.types import Type
from .addressing import get_offset_formula
from .congruence import UNKNOWN, Congruence, get_exact_congruence
from .errors import LoweringError, attribute_errors
from .objects import MemoryObject, ObjectKind, ObjectTable
from .values import contains_address, is_address, is_handle

Targets = frozenset[MemoryObject]

_PRESERVE_CONGRUENCE = frozenset(
    ["addrspacecast", "bitcast", "freeze", "zext", "sext", "trunc", "llvm.threadlocal.address"]
)
_ARITHMETIC = {
    "add": Congruence.add,
    "sub": lambda left, right: left.add(right.multiply(get_exact_congruence(-1))),
    "mul": Congruence.multiply,
    "and": Congruence.apply_and,
    "or": Congruence.apply_or,
    "llvm.umin": Congruence.join,
    "llvm.umax": Congruence.join,
    "llvm.smin": Congruence.join,
    "llvm.smax": Congruence.join,
}
MEMORY_COPIES = ("llvm.memcpy", "llvm.memcpy.inline", "llvm.memmove")
MEMORY_FILLS = ("llvm.memset", "llvm.memset.inline")


class Facts(NamedTuple):
    targets: Targets = frozenset()
    """The objects that any pointer or handle within the value may address."""
    congruence: Congruence | None = None
    """Of a scalar integer, or of a scalar pointer's offset. None while it has no value."""

    def join(self, other: Facts) -> Facts:
        first, second = self.congruence, other.congruence
        congruence = first.join(second) if first and second else first or second
        return Facts(self.targets | other.targets, congruence)


class Phi(NamedTuple):
    result: str
    type: Type
    operands: list[TypedOperand]


class DecodedFunction:
    """The reachable blocks of `function` in reverse post-order, with their operations."""

    def __init__(self, function: Function) -> None:
        module = function.module
        self.function = function
        self.graph = ControlFlowGraph(function)
        self.operations = {
            block: [Operation(each, module) for each in block.instructions]
            for block in self.graph.blocks
        }
        self.phis: dict[Block, list[Phi]] = {
            block: [Phi(param.name, module.types.parse(param.type), []) for param in block.params]
            for block in self.graph.blocks
        }
        for block in self.graph.blocks:
            for edge in block.terminator.edges:
                for phi, argument in zip(self.phis[edge.target], edge.args, strict=True):
                    phi.operands.append(TypedOperand(phi.type, argument or "poison"))
        self.facts: dict[str, Facts] = {}
        self.change_steps: dict[str, int] = {}
        """The last step of the analysis that changed the facts of each local."""

    def iterate_definitions(self) -> Iterator[Phi | Operation]:
        for block, operations in self.operations.items():
            yield from self.phis[block]
            yield from operations


class PointsToAnalysis:
    """Solves all of a module's `functions` together, since they share its global variables."""

    def __init__(self, module: Module, layout: DataLayout, table: ObjectTable) -> None:
        self._module = module
        self._layout = layout
        self._table = table
        self._contents: dict[MemoryObject, Targets] = {}
        """What was stored in each object. An integer counts as the object `table.integer`."""
        self._exposed: Targets = frozenset([table.integer])
        """The objects whose address may be in an integer."""
        self._step = 0
        """The number of transfer functions that have been applied."""
        self._memory_change_step = 0
        """The last step that changed what a load may return."""
        self._constants: dict[TypedOperand, Constant] = {}

    def solve(self, functions: list[DecodedFunction]) -> None:
        """Fill in the `facts` of `functions`."""
        relevant = [(function, each) for function in functions for each in _find_relevant(function)]
        for function in functions:
            self._seed_arguments(function)
        visit_steps = [0] * len(relevant)
        initial_step = None
        while initial_step != self._step:
            initial_step = self._step
            for index, (function, definition) in enumerate(relevant):
                if self._has_input_changed(function, definition, visit_steps[index]):
                    visit_steps[index] = self._step = self._step + 1
                    self._update_facts(function, definition)

    def _has_input_changed(
        self, function: DecodedFunction, definition: Phi | Operation, step: int
    ) -> bool:
        """Return whether memory or an operand of `definition` has changed in or after `step`."""
        return self._memory_change_step >= step or any(
            function.change_steps.get(each.value, 0) >= step for each in definition.operands
        )

    def get_constant(self, operand: TypedOperand) -> Constant:
        """Return the value of the constant `operand`, which is parsed only once."""
        if operand not in self._constants:
            types = self._module.types
            self._constants[operand] = parse_constant(operand.type.text, operand.value, types)
        return self._constants[operand]

    def get_facts(self, function: DecodedFunction, operand: TypedOperand) -> Facts:
        if not operand.is_constant:
            return function.facts.get(operand.value, Facts())
        if operand.value == "zeroinitializer":
            return _create_pointer_facts(self._table.null)
        return self._get_constant_facts(function, self.get_constant(operand))

    def _seed_arguments(self, function: DecodedFunction) -> None:
        for text, name in function.function.arguments:
            type_ = self._module.types.parse(text)
            function.facts[name] = Facts(congruence=UNKNOWN)
            if is_address(type_):
                argument = self._table.create_object(ObjectKind.INTERFACE, name)
                argument.address_space = type_.address_space
                function.facts[name] = _create_pointer_facts(argument)

    def _update_facts(self, function: DecodedFunction, definition: Phi | Operation) -> None:
        operation = definition if isinstance(definition, Operation) else None
        with attribute_errors(function.function, operation):
            if operation:
                facts = self._transfer(function, operation)
            else:
                facts = self._join_operands(function, definition.operands)
        if definition.result:
            old = function.facts.get(definition.result, Facts())
            function.facts[definition.result] = new = old.join(facts)
            if new != old:
                function.change_steps[definition.result] = self._step
                if is_handle(definition.type):  # A load of a handle reads `handle_types`.
                    self._memory_change_step = self._step

    def _join_operands(self, function: DecodedFunction, operands: list[TypedOperand]) -> Facts:
        return reduce(Facts.join, [self.get_facts(function, each) for each in operands], Facts())

    def _get_constant_facts(self, function: DecodedFunction, constant: Constant) -> Facts:
        match constant:
            case Integer():
                return Facts(congruence=get_exact_congruence(constant.value))
            case Null():
                return _create_pointer_facts(self._table.null)
            case Global():
                return self._get_global_facts(function, "@" + constant.name)
            case Aggregate():
                elements = [self._get_constant_facts(function, e) for e in constant.elements]
                return Facts(reduce(Facts.join, elements, Facts()).targets, UNKNOWN)
            case Expression():
                operation = decode_expression(constant.text, self._module)
                return (
                    self._transfer(function, operation) if operation else Facts(congruence=UNKNOWN)
                )
        return Facts(congruence=get_exact_congruence(0))  # `undef` is lowered as zero.

    def _get_global_facts(self, function: DecodedFunction, name: str) -> Facts:
        if member := self._table.constant_buffer_members.get(name):
            buffers = self._contents.get(self._table.get_variable(member.handle_variable), ())
            targets = frozenset([each for each in buffers if each.kind is ObjectKind.UNIFORM])
            return Facts(targets, get_exact_congruence(member.offset))
        variable = self._table.get_variable(name)
        if variable not in self._contents:
            self._contents[variable] = frozenset()
            if variable.type and variable.initializer and "@" in variable.initializer:
                initializer = TypedOperand(variable.type, variable.initializer)
                stored = self.get_facts(function, initializer).targets | {self._table.integer}
                self._check_can_escape(variable.type, stored)
                self._add_contents([variable], stored)
        return _create_pointer_facts(variable)

    def _transfer(self, function: DecodedFunction, operation: Operation) -> Facts:
        """Return the facts of the result of `operation`, and apply its effect on memory."""
        name, type_ = operation.name, operation.type
        if name == "alloca":
            return _create_pointer_facts(self._table.get_alloca(operation))
        if name.startswith("llvm.spv.resource.handlefrom"):
            return _create_pointer_facts(self._table.get_resource(operation))
        if operation.name == "call" or name.startswith(("llvm.lifetime.", "llvm.experimental.")):
            return Facts(congruence=UNKNOWN)
        operands = [self.get_facts(function, operand) for operand in operation.operands]
        if name.startswith("llvm.spv.resource.counterhandlefrom"):
            buffers = [each for each in operands[0].targets if each.binding]
            counters = [self._table.get_counter(operation, buffer) for buffer in buffers]
            return Facts(frozenset(counters), get_exact_congruence(0))
        if name in ("getelementptr", "llvm.spv.resource.getpointer"):
            return Facts(operands[0].targets, self._add_offset(operation, operands))
        if name in ("load", "store", "atomicrmw", "cmpxchg", *MEMORY_COPIES, *MEMORY_FILLS):
            return Facts(self._access_memory(operation, operands), UNKNOWN)
        if name in ("ptrtoint", "ptrtoaddr"):
            self._check_can_escape(operation.operands[0].type, operands[0].targets)
            self._expose_objects(operands[0].targets)
            return Facts(congruence=operands[0].congruence if type_.bits > 4 else UNKNOWN)
        if name == "inttoptr":
            return Facts(
                self._exposed, operands[0].congruence if type_.kind == "pointer" else UNKNOWN
            )
        targets = reduce(Facts.join, operands, Facts()).targets if contains_address(type_) else ()
        return Facts(frozenset(targets), _compute_congruence(operation, operands))

    def _add_offset(self, operation: Operation, operands: list[Facts]) -> Congruence | None:
        if operation.type.kind == "vector":
            return UNKNOWN
        formula = get_offset_formula(operation, self._layout)
        is_element = is_handle(operation.operands[0].type)
        total = get_exact_congruence(0) if is_element else operands[0].congruence
        for position, scale in formula.indices:
            index = operands[position].congruence
            if total is None or index is None:
                return None
            index = index.truncate(operation.operands[position].type.bits)
            total = total.add(index.multiply(get_exact_congruence(scale)))
        return total and total.add(get_exact_congruence(formula.constant))

    def _access_memory(self, operation: Operation, operands: list[Facts]) -> Targets:
        """Record what `operation` writes, and return the targets of what it reads."""
        name, integer = operation.name, frozenset([self._table.integer])
        targets = operands[name == "store"].targets
        if name in MEMORY_COPIES:
            self._add_contents(targets, self._get_contents(operands[1].targets))
            return frozenset()
        if name != "load":
            position = 0 if name == "store" else 1 if name in MEMORY_FILLS else -1
            type_, stored = operation.operands[position].type, operands[position].targets
            self._check_can_escape(type_, stored)
            self._add_contents(targets, stored if is_address(type_) else stored | integer)
        if name == "store" or name in MEMORY_FILLS:
            return frozenset()
        contents = self._get_contents(targets)
        if not is_address(operation.type):
            self._expose_objects(contents)
        if not contains_address(operation.type):
            return frozenset()
        if self._table.integer in contents:
            contents |= self._exposed
        if is_handle(operation.type):
            return frozenset([each for each in contents if operation.type in each.handle_types])
        return contents | {self._table.null}

    def _get_contents(self, objects: Targets) -> Targets:
        stored = [self._contents.get(each, frozenset()) for each in objects]
        is_external = any(each.binding or each.kind is ObjectKind.PUSH_CONSTANT for each in objects)
        return frozenset([self._table.integer] if is_external else []).union(*stored)

    def _add_contents(self, objects: Targets | list[MemoryObject], stored: Targets) -> None:
        for each in objects:
            contents = self._contents.get(each, frozenset())
            if not stored <= contents:
                self._contents[each], self._memory_change_step = contents | stored, self._step

    def _expose_objects(self, objects: Targets) -> None:
        if not objects <= self._exposed:
            self._exposed, self._memory_change_step = self._exposed | objects, self._step

    def _check_can_escape(self, type_: Type, targets: Targets) -> None:
        if self._layout.pointer_size != 8 and contains_address(type_):
            raise LoweringError(
                "a 32-bit pointer cannot be stored in memory or converted to an integer"
            )
        arrays = [each for each in targets if each.is_descriptor_array]
        if arrays and _contains_pointer(type_):
            raise LoweringError(
                f"a pointer into the array of resources '{arrays[0].name}' cannot be stored in "
                "memory or converted to an integer"
            )


def _contains_pointer(type_: Type) -> bool:
    return (
        any(map(_contains_pointer, type_.members))
        if type_.is_composite
        else type_.kind == "pointer"
    )


def _create_pointer_facts(target: MemoryObject) -> Facts:
    return Facts(frozenset([target]), get_exact_congruence(0))


def _compute_congruence(operation: Operation, operands: list[Facts]) -> Congruence | None:
    name, congruences = operation.name, [facts.congruence for facts in operands]
    types = [operation.type, *[operand.type for operand in operation.operands]]
    if not _is_tracked(name) or any(each.is_composite or each.kind == "float" for each in types):
        return UNKNOWN
    if name == "select":
        return operands[1].join(operands[2]).congruence
    left, right = congruences[0], congruences[-1]
    if left is None or right is None:
        return None
    if name == "shl":
        amount = operation.operands[1].value
        factor = get_exact_congruence(1 << min(int(amount), 8)) if amount.isdigit() else UNKNOWN
        left = left.multiply(factor)
    elif name in _ARITHMETIC:
        left = _ARITHMETIC[name](left, right)
    return left.truncate(min([each.bits or 64 for each in types]))


def _is_tracked(name: str) -> bool:
    return name in _PRESERVE_CONGRUENCE or name in _ARITHMETIC or name in ("select", "shl")


def _find_relevant(function: DecodedFunction) -> list[Phi | Operation]:
    """Return the definitions that handle addresses, and the integers that offsets depend on."""
    definitions = list(function.iterate_definitions())
    by_name = {each.result: each for each in definitions}
    worklist = [
        each
        for each in definitions
        if contains_address(each.type)
        or any(contains_address(operand.type) or "@" in operand.value for operand in each.operands)
    ]
    relevant = set(map(id, worklist))
    while worklist:
        definition = worklist.pop()
        if isinstance(definition, Operation) and definition.name in ("load", "store"):
            continue  # The value that is stored needs no congruence.
        for operand in definition.operands:
            source = by_name.get(operand.value)
            if source is None or id(source) in relevant:
                continue
            if isinstance(source, Phi) or _is_tracked(source.name):
                relevant.add(id(source))
                worklist.append(source)
            else:
                function.facts[operand.value] = Facts(congruence=UNKNOWN)
    return [each for each in definitions if id(each) in relevant]
