"""Builds a new body for a function, as LLVM's class of the same name does.

    x = builder.create_argument(I32, "%x")
    low = (x >> 8) & 0xFF            # Operators append instructions, and fold constants.

`IRBuilder` folds constants and identities, reuses equal pure instructions, and writes
only the instructions that a side effect or a terminator depends on. Each instruction
takes amortized constant time.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence

from .cfg import INDENT, Block, Branch, Edge, Jump, Param, Return, Switch, Terminator
from .folding import evaluate_binary, evaluate_compare, get_mask, to_signed
from .module import Function
from .types import I1, VOID, Type, get_vector_type

_COMMUTATIVE = frozenset(["add", "mul", "and", "or", "xor"])


class IRValue:
    """A constant, an argument, a phi or an instruction. `str()` gives its type and its name.

    The operators are those of integers. `>>`, `//` and `%` are unsigned.
    """

    __slots__ = ("active_bits", "builder", "constant", "name", "operands", "parts", "text", "type")

    def __init__(self, builder: IRBuilder, type_: Type, name: str, text: str = "") -> None:
        self.builder = builder
        self.type = type_
        self.name = name
        self.text = text
        """The instruction without its result, or "" if this is not an instruction."""
        self.operands: list[IRValue] = []
        """The values that must be written if this one is."""
        self.constant: int | None = None
        """The bits of a scalar constant."""
        self.parts: list[IRValue] | None = None
        """The elements of a vector or the halves of an integer, if it was built from them."""
        self.active_bits = type_.bits
        """All higher bits of an integer are zero."""

    def __str__(self) -> str:
        return f"{self.type.text} {self.name}"

    def __add__(self, other: Operand) -> IRValue:
        return self.builder.create_binary("add", self, other)

    def __sub__(self, other: Operand) -> IRValue:
        return self.builder.create_binary("sub", self, other)

    def __rsub__(self, other: int) -> IRValue:
        return self.builder.get_constant(self.type, other) - self

    def __neg__(self) -> IRValue:
        return 0 - self

    def __mul__(self, other: Operand) -> IRValue:
        return self.builder.create_binary("mul", self, other)

    def __floordiv__(self, other: Operand) -> IRValue:
        return self.builder.create_binary("udiv", self, other)

    def __mod__(self, other: Operand) -> IRValue:
        return self.builder.create_binary("urem", self, other)

    def __and__(self, other: Operand) -> IRValue:
        return self.builder.create_binary("and", self, other)

    def __or__(self, other: Operand) -> IRValue:
        return self.builder.create_binary("or", self, other)

    def __xor__(self, other: Operand) -> IRValue:
        return self.builder.create_binary("xor", self, other)

    def __invert__(self) -> IRValue:
        return self ^ -1

    def __lshift__(self, other: Operand) -> IRValue:
        return self.builder.create_binary("shl", self, other)

    def __rshift__(self, other: Operand) -> IRValue:
        return self.builder.create_binary("lshr", self, other)

    def shift_right_signed(self, amount: Operand) -> IRValue:
        return self.builder.create_binary("ashr", self, amount)

    def compare(self, predicate: str, other: Operand) -> IRValue:
        return self.builder.create_compare(predicate, self, other)

    def select(self, if_true: Operand, if_false: Operand) -> IRValue:
        """Select on this i1. At least one operand must be an `IRValue`, which gives the type."""
        return self.builder.create_select(self, if_true, if_false)

    def resize(self, type_: Type, *, is_signed: bool = False) -> IRValue:
        """Truncate or extend this integer to `type_`."""
        return self.builder.create_resize(self, type_, is_signed)


Operand = IRValue | int
"""An integer denotes the constant with those bits."""


class IRBuilder:
    """Appends instructions to new blocks, which replace those of `function` in `finish`."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.block = Block("")
        self._bodies: dict[Block, list[IRValue]] = {}
        self._parameters: dict[Block, list[IRValue]] = {}
        self._prologue: list[IRValue] = []
        self._roots: list[IRValue] = []
        self._available: dict[str, IRValue] = {}
        self._available_in_entry: dict[str, IRValue] = {}
        self._constants: dict[tuple[Type, int], IRValue] = {}

    # Values

    def create_argument(self, type_: Type, name: str) -> IRValue:
        """Return a value that is defined elsewhere: an argument, a global or `poison`."""
        return IRValue(self, type_, name)

    def get_constant(self, type_: Type, bits: int) -> IRValue:
        """Return the scalar of `type_` with these bits, or a vector of such scalars."""
        if type_.kind == "vector":
            return self.create_vector([self.get_constant(type_.scalar, bits)] * type_.length)
        bits &= get_mask(type_.bits)
        if (type_, bits) not in self._constants:
            value = self._constants[type_, bits] = IRValue(self, type_, _format_bits(type_, bits))
            value.constant, value.active_bits = bits, bits.bit_length()
        return self._constants[type_, bits]

    def emit(self, type_: Type, text: str, *operands: IRValue) -> IRValue:
        """Append the pure instruction `text`, unless this block or the entry block has it."""
        value = self._available.get(text) or self._available_in_entry.get(text)
        if value is None:
            value = self._available[text] = self.emit_ordered(type_, text, *operands)
        return value

    def emit_ordered(self, type_: Type, text: str, *operands: IRValue) -> IRValue:
        """Append an instruction that is never shared, but is removed if unused, such as a load."""
        self._bodies[self.block].append(value := self._create_instruction(type_, text, operands))
        return value

    def emit_effect(self, type_: Type, text: str, *operands: IRValue) -> IRValue:
        """Append an instruction that is always kept."""
        self._roots.append(value := self.emit_ordered(type_, text, *operands))
        return value

    def emit_in_prologue(self, type_: Type, text: str, *operands: IRValue) -> IRValue:
        """Insert an instruction at the start of the entry block, where it dominates all others."""
        self._prologue.append(value := self._create_instruction(type_, text, operands))
        return value

    def emit_intrinsic(
        self, type_: Type, name: str, *operands: IRValue, flags: str = ""
    ) -> IRValue:
        """Append a call of the pure intrinsic `name`. LLVM adds the overload suffixes."""
        arguments = ", ".join(map(str, operands))
        return self.emit(type_, f"call {flags}{type_} @{name}({arguments})", *operands)

    def _create_instruction(self, type_: Type, text: str, operands: Sequence[IRValue]) -> IRValue:
        value = IRValue(
            self, type_, "" if type_ is VOID else self.function.create_unique_name("v"), text
        )
        value.operands = list(operands)
        return value

    def _coerce(self, type_: Type, operand: Operand) -> IRValue:
        return self.get_constant(type_, operand) if isinstance(operand, int) else operand

    # Integers. The `_emit_*` methods handle the operands that do not fold.

    def create_binary(self, opcode: str, left: IRValue, right: Operand) -> IRValue:
        """Return `left opcode right` for any integer opcode but `srem`."""
        right = self._coerce(left.type, right)
        if left.constant is not None:
            if right.constant is not None:
                bits = evaluate_binary(opcode, left.constant, right.constant, left.type.bits)
                return self.get_constant(left.type, bits)
            if opcode in _COMMUTATIVE:
                left, right = right, left
            elif left.constant == 0 and opcode != "sub":
                return left
        if opcode == "ashr" and left.active_bits < left.type.bits:
            opcode = "lshr"
        if right.constant is not None and (simplified := _simplify(opcode, left, right.constant)):
            return simplified
        result = self._emit_binary(opcode, left, right)
        result.active_bits = min(result.active_bits, _bound_active_bits(opcode, left, right))
        return result

    def _emit_binary(self, opcode: str, left: IRValue, right: IRValue) -> IRValue:
        return self.emit(left.type, f"{opcode} {left}, {right.name}", left, right)

    def create_compare(self, predicate: str, left: IRValue, right: Operand) -> IRValue:
        """Return `icmp predicate` of two scalars."""
        right = self._coerce(left.type, right)
        if left.constant is not None and right.constant is not None:
            is_true = evaluate_compare(predicate, left.constant, right.constant, left.type.bits)
            return self.get_constant(I1, is_true)
        if left is right or (right.constant == 0 and predicate in ("ult", "uge")):
            return self.get_constant(I1, evaluate_compare(predicate, 0, 0, 1))
        return self._emit_compare(predicate, left, right)

    def _emit_compare(self, predicate: str, left: IRValue, right: IRValue) -> IRValue:
        return self.emit(I1, f"icmp {predicate} {left}, {right.name}", left, right)

    def create_select(self, condition: IRValue, if_true: Operand, if_false: Operand) -> IRValue:
        """Return `select` by the i1 `condition`."""
        typed_operand = if_false if isinstance(if_true, int) else if_true
        assert isinstance(typed_operand, IRValue)
        if_true, if_false = (
            self._coerce(typed_operand.type, if_true),
            self._coerce(typed_operand.type, if_false),
        )
        if condition.constant is not None or if_true is if_false:
            return if_true if condition.constant else if_false
        result = self._emit_select(condition, if_true, if_false)
        result.active_bits = min(result.active_bits, max(if_true.active_bits, if_false.active_bits))
        return result

    def _emit_select(self, condition: IRValue, if_true: IRValue, if_false: IRValue) -> IRValue:
        text = f"select {condition}, {if_true}, {if_false}"
        return self.emit(if_true.type, text, condition, if_true, if_false)

    def create_resize(self, value: IRValue, type_: Type, is_signed: bool) -> IRValue:
        """Return `trunc`, `sext` or `zext` of the scalar `value` to `type_`."""
        if value.type == type_:
            return value
        if value.constant is not None:
            bits = to_signed(value.constant, value.type.bits) if is_signed else value.constant
            return self.get_constant(type_, bits)
        if value.type == I1:
            return value.select(self.get_constant(type_, -1 if is_signed else 1), 0)
        is_signed = is_signed and value.active_bits == value.type.bits < type_.bits
        result = self._emit_resize(value, type_, is_signed)
        if not is_signed:
            result.active_bits = min(result.active_bits, value.active_bits)
        return result

    def _emit_resize(self, value: IRValue, type_: Type, is_signed: bool) -> IRValue:
        if value.text.startswith(("zext", "sext")) and value.operands[0].type == type_:
            return value.operands[0]
        opcode = "trunc" if type_.bits < value.type.bits else "sext" if is_signed else "zext"
        return self.create_cast(opcode, value, type_)

    def create_cast(self, opcode: str, value: IRValue, type_: Type) -> IRValue:
        """Return the cast `opcode` of `value`, where only a `bitcast` is folded."""
        if opcode == "bitcast":
            if value.text.startswith("bitcast") and value.operands[0].type == type_:
                return value.operands[0]
            if value.type == type_:
                return value
            if value.constant is not None:
                return self.get_constant(type_, value.constant)
        return self.emit(type_, f"{opcode} {value} to {type_}", value)

    # Vectors

    def create_vector(self, elements: list[IRValue]) -> IRValue:
        """Return the vector of `elements`."""
        type_ = get_vector_type(len(elements), elements[0].type)
        zero = self.get_constant(elements[0].type, 0)
        constants = [zero if element.constant is None else element for element in elements]
        vector = IRValue(self, type_, f"<{', '.join(map(str, constants))}>")
        vector.parts = constants
        for index, element in enumerate(elements):
            if element.constant is None:
                vector = self.insert_element(vector, element, index)
        return vector

    def insert_element(self, vector: IRValue, element: IRValue, index: int) -> IRValue:
        """Return `vector` with `element` at the constant `index`."""
        text = f"insertelement {vector}, {element}, i32 {index}"
        result = self.emit(vector.type, text, vector, element)
        if vector.parts:
            result.parts = [*vector.parts[:index], element, *vector.parts[index + 1 :]]
        return result

    def extract_element(self, vector: IRValue, index: int) -> IRValue:
        """Return the element of `vector` at the constant `index`."""
        if vector.parts:
            return vector.parts[index]
        return self.emit(vector.type.scalar, f"extractelement {vector}, i32 {index}", vector)

    # Control flow

    def create_block(self, name: str) -> Block:
        """Return a new block. `name` must be unused in the new body."""
        block = Block(name)
        self._parameters[block] = []
        return block

    def add_parameter(self, block: Block, type_: Type) -> IRValue:
        """Return a new phi of `block`. Add all of them before creating an edge to it."""
        self._parameters[block].append(
            phi := IRValue(self, type_, self.function.create_unique_name("v"))
        )
        return phi

    def start_block(self, block: Block) -> None:
        """Make `block` the next block of the function, and the insertion point."""
        self._available = {} if self._bodies else self._available_in_entry
        self.block, self._bodies[block] = block, []

    def create_edge(self, target: Block, arguments: Sequence[IRValue] = ()) -> Edge:
        """Return an edge that passes `arguments` to the phis of `target`."""
        for phi, argument in zip(self._parameters[target], arguments):
            phi.operands.append(argument)
        return Edge(target, [argument.name for argument in arguments])

    def terminate(self, terminator: Terminator, *operands: IRValue) -> None:
        """End the current block with `terminator`, which reads `operands`."""
        self.block.terminator = terminator
        self._roots += operands

    def create_return(self, value: IRValue | None) -> None:
        """End the current block with a return of `value`."""
        if value is None:
            self.terminate(Return())
        else:
            self.terminate(Return(value.type.text, value.name), value)

    def create_dispatch(
        self, selector: IRValue, cases: list[int], emit_case: Callable[[int], list[IRValue]]
    ) -> list[IRValue]:
        """Run `emit_case(case)` for the case that the i32 `selector` equals, or else for the last.

        Return the values that it returns, which must have the same types for each case.
        """
        if len(cases) == 1 or selector.constant is not None:
            return emit_case(selector.constant if selector.constant in cases else cases[-1])
        arms = [self._create_unique_block("case") for _ in cases]
        edges = [self.create_edge(arm) for arm in [arms[-1], *arms[:-1]]]
        labels = [str(case) for case in cases[:-1]]
        self.terminate(Switch(selector.type.text, selector.name, labels, edges), selector)
        join, results = self._create_unique_block("dispatched"), []
        for case, arm in zip(cases, arms):
            self.start_block(arm)
            values = emit_case(case)
            if arm is arms[0]:
                results = [self.add_parameter(join, value.type) for value in values]
            self.terminate(Jump(self.create_edge(join, values)))
        self.start_block(join)
        return results

    def create_loop(
        self,
        initial: list[IRValue],
        emit_condition: Callable[[list[IRValue]], IRValue],
        emit_body: Callable[[list[IRValue]], list[IRValue]],
    ) -> list[IRValue]:
        """Emit `state = initial; while condition(state): state = body(state)`. Return the state."""
        header, body, exit_ = [self._create_unique_block(n) for n in ("while", "do", "endwhile")]
        state = [self.add_parameter(header, value.type) for value in initial]
        self.terminate(Jump(self.create_edge(header, initial)))
        self.start_block(header)
        condition = emit_condition(state)
        branch = Branch(condition.name, self.create_edge(body), self.create_edge(exit_))
        self.terminate(branch, condition)
        self.start_block(body)
        next_state = emit_body(state)
        self.terminate(Jump(self.create_edge(header, next_state)))
        self.start_block(exit_)
        return state

    def _create_unique_block(self, prefix: str) -> Block:
        return self.create_block(self.function.fresh(prefix))

    def finish(self) -> set[IRValue]:
        """Replace the function's blocks by the new ones. Return the values that they use."""
        live, worklist = set(self._roots), self._roots[:]
        while worklist:
            for operand in worklist.pop().operands:
                if operand not in live:
                    live.add(operand)
                    worklist.append(operand)
        blocks = list(self._bodies)
        self._bodies[blocks[0]][:0] = self._prologue
        for block, values in self._bodies.items():
            lines = [f"{v.name} = {v.text}" if v.name else v.text for v in values if v in live]
            block.body = INDENT + "".join([line + INDENT for line in lines])
            phis = [phi for phi in self._parameters[block] if phi in live]
            block.params = [Param(phi.name, phi.type.text) for phi in phis]
            for edge in block.terminator.edges:
                pairs = zip(self._parameters[edge.target], edge.args)
                edge.args = [argument for phi, argument in pairs if phi in live]
        self.function.blocks = blocks
        return live


def _simplify(opcode: str, left: IRValue, right: int) -> IRValue | None:
    """Return `left opcode right` if a cheaper form exists for the constant `right`."""
    zero = left.builder.get_constant(left.type, 0)
    if right == 0:
        return zero if opcode in ("mul", "and", "udiv", "sdiv", "urem") else left
    if opcode in ("shl", "lshr", "ashr") and right >= left.type.bits:
        return zero
    if opcode == "lshr" and right >= left.active_bits:
        return zero
    if opcode == "and":
        demanded_bits = right & get_mask(left.active_bits)
        return (
            left if demanded_bits == get_mask(left.active_bits) else None if demanded_bits else zero
        )
    if opcode == "or" and right == get_mask(left.type.bits):
        return left.builder.get_constant(left.type, right)
    if right & (right - 1) == 0 and opcode in ("mul", "udiv", "urem"):
        exponent = right.bit_length() - 1
        return (
            left & (right - 1)
            if opcode == "urem"
            else (left << exponent if opcode == "mul" else left >> exponent)
        )
    return None


def _bound_active_bits(opcode: str, left: IRValue, right: IRValue) -> int:
    """Return an upper bound on the bit length of `left opcode right`."""
    if opcode in ("and", "urem"):
        return min(left.active_bits, right.active_bits)
    if opcode in ("or", "xor", "add"):
        return max(left.active_bits, right.active_bits) + (opcode == "add")
    if opcode == "mul":
        return left.active_bits + right.active_bits
    if opcode == "shl" and right.constant is not None:
        return left.active_bits + right.constant
    if opcode == "lshr":
        return left.active_bits - (right.constant or 0)
    return left.active_bits if opcode == "udiv" else left.type.bits


def _format_bits(type_: Type, bits: int) -> str:
    """Return the literal for a scalar. LLVM prints a `float` as the `double` of equal value."""
    if type_.kind == "integer":
        return str(bool(bits)).lower() if type_.bits == 1 else str(to_signed(bits, type_.bits))
    if type_.bits == 16:
        return f"0xH{bits:04X}"
    if type_.bits == 32:
        if bits >> 23 & 0xFF == 0xFF:  # A conversion would quiet a signaling NaN.
            bits = bits >> 31 << 63 | 0x7FF << 52 | (bits & get_mask(23)) << 29
        else:
            (number,) = struct.unpack("<f", struct.pack("<I", bits))
            (bits,) = struct.unpack("<Q", struct.pack("<d", number))
    return f"0x{bits:016X}"
