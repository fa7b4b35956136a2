"""The records that describe a differential shader, and the builder for one that is written in IR.

The buffer is a table with one row of `LANE_COUNT` words for each *slot*: lane `l` owns the word at
index `slot * LANE_COUNT + l`. A value occupies one slot per element, or two for an element of over
32 bits. Each operation under test reads its own input slots and writes its own result slots, so a
wrong word identifies the operation.
"""

import itertools
from collections.abc import Callable
from typing import NamedTuple

GROUP_SIZE = 16
LANE_COUNT = 64
FLOAT_WIDTHS = {"half": 16, "float": 32, "double": 64}

_BUFFER_TYPE = 'target("spirv.VulkanBuffer", [0 x i32], 12, 1)'


class Type(NamedTuple):
    """An integer or floating-point type of LLVM, or a vector of one."""

    scalar: str
    length: int = 1  # 1 stands for the scalar type itself.

    def __str__(self):
        return self.scalar if self.length == 1 else f"<{self.length} x {self.scalar}>"

    @property
    def is_float(self):
        return self.scalar in FLOAT_WIDTHS

    @property
    def width(self):
        """The number of bits in one element."""
        return FLOAT_WIDTHS.get(self.scalar) or int(self.scalar[1:])

    @property
    def words_per_element(self):
        return -(-self.width // 32)

    @property
    def suffix(self):
        """The type as an overloaded intrinsic's name encodes it."""
        prefix = "" if self.length == 1 else f"v{self.length}"
        return f"{prefix}{'f' if self.is_float else 'i'}{self.width}"

    def with_scalar(self, scalar):
        return Type(scalar, self.length)


I1, I32 = Type("i1"), Type("i32")


class Value(NamedTuple):
    type: "Type | str"
    name: str  # A local, a global or a constant.

    def __str__(self):
        return f"{self.type} {self.name}"


class Field(NamedTuple):
    """Consecutive slots that hold a value of `type`."""

    type: Type
    slot: int

    def get_indices(self, lane):
        """Return the indices of the words of this field that `lane` owns."""
        slot_count = self.type.length * self.type.words_per_element
        return [(self.slot + offset) * LANE_COUNT + lane for offset in range(slot_count)]

    def read_elements(self, words, lane):
        """Return the bit pattern of each element of this field for `lane`, from `words`."""
        parts = [words[index] % 2**32 for index in self.get_indices(lane)]
        if self.type.words_per_element == 1:
            return parts
        return [low | high << 32 for low, high in zip(parts[::2], parts[1::2], strict=True)]


class Operand(NamedTuple):
    """An input of an operation, for reports and for error bounds."""

    type: Type
    lanes: list  # For each lane, the bit pattern of each element.


class Probe(NamedTuple):
    """An operation under test, and the field that receives its result."""

    description: str
    operands: tuple
    result: Field
    # (operand elements, expected, actual) -> bool, on bit patterns. None requires equal bits.
    is_acceptable: "Callable | None" = None


class Shader(NamedTuple):
    ir: str
    words: list  # The buffer before the run.
    probes: list  # In program order.
    group_count: int = LANE_COUNT // GROUP_SIZE
    hlsl: "str | None" = None  # The source of `ir`, if it has one.


class SlotTable:
    """The initial buffer, which grows by a field at a time. Unused bits hold random values."""

    def __init__(self, rng):
        self.rng = rng
        self.words = []

    def add_field(self, type_, lanes=None):
        """Return a new `Field`, which holds the elements in `lanes` or else random words."""
        field = Field(type_, len(self.words) // LANE_COUNT)
        word_count = len(field.get_indices(0)) * LANE_COUNT
        self.words += [self.rng.getrandbits(32) for _ in range(word_count)]
        for lane, elements in enumerate(lanes or ()):
            padded = [bits | self.rng.getrandbits(32) << type_.width for bits in elements]
            parts = [bits >> 32 * n for bits in padded for n in range(type_.words_per_element)]
            for index, part in zip(field.get_indices(lane), parts, strict=True):
                self.words[index] = part % 2**32
        return field


def format_constant(type_, elements):
    """Return the constant of `type_` whose elements are the literals in `elements`."""
    if type_.length == 1:
        return Value(type_, str(elements[0]))
    return Value(type_, f"<{', '.join(f'{type_.scalar} {each}' for each in elements)}>")


class ShaderBuilder:
    """Writes the IR of `@main` in program order. `%lane` is the global invocation index."""

    def __init__(self, rng):
        self.rng = rng
        self.table = SlotTable(rng)
        self.probes = []
        self.globals = []
        self.allocas = []
        self.lines = []
        self.block = "entry"
        self._serial = itertools.count()

    def make_name(self, prefix):
        return f"{prefix}{next(self._serial)}"

    def emit(self, instruction):
        self.lines.append(f"  {instruction}")

    def emit_value(self, type_, instruction):
        """Append `instruction`, and return its result, which has `type_`."""
        value = Value(type_, self.make_name("%v"))
        self.emit(f"{value.name} = {instruction}")
        return value

    def emit_binary(self, opcode, left, right):
        """`right` is a `Value` or a literal."""
        return self.emit_value(left.type, f"{opcode} {left}, {getattr(right, 'name', right)}")

    def emit_cast(self, opcode, value, type_):
        """Return `value` converted to `type_`, or `value` itself if it has that type."""
        if value.type == type_:
            return value
        return self.emit_value(type_, f"{opcode} {value} to {type_}")

    def emit_intrinsic(self, type_, name, *arguments):
        return self.emit_value(
            type_, f"call {type_} @llvm.{name}({', '.join(map(str, arguments))})"
        )

    def start_block(self, label):
        self.lines.append(f"{label}:")
        self.block = label

    def emit_diamond(self, condition, if_true, if_false):
        """Return a phi of two values, after an if/else on `condition`."""
        then, otherwise, join = (self.make_name(name) for name in ("then", "else", "join"))
        self.emit(f"br {condition}, label %{then}, label %{otherwise}")
        for label in (then, otherwise):
            self.start_block(label)
            if label == then:
                # A side effect, so that the branch cannot become a select.
                self.store_result("a store under a branch", (), Value(I32, "1"))
            self.emit(f"br label %{join}")
        self.start_block(join)
        incoming = f"[ {if_true.name}, %{then} ], [ {if_false.name}, %{otherwise} ]"
        return self.emit_value(if_true.type, f"phi {if_true.type} {incoming}")

    def emit_word_pointer(self, index):
        """Return a pointer to the buffer's word at the `i32` value `index`."""
        handle = f"{_BUFFER_TYPE} %buffer"
        return self.emit_intrinsic("ptr addrspace(11)", "spv.resource.getpointer", handle, index)

    def emit_slot_pointer(self, slot):
        index = self.emit_binary("add", Value(I32, "%lane"), slot * LANE_COUNT)
        return self.emit_word_pointer(index)

    def load_operand(self, operand):
        """Put `operand` into the buffer, and return the value that loads it."""
        type_ = operand.type
        slots = itertools.count(self.table.add_field(type_, operand.lanes).slot)
        elements = [self._load_element(Type(type_.scalar), slots) for _ in range(type_.length)]
        if type_.length == 1:
            return elements[0]
        vector = Value(type_, "poison")
        for index, element in enumerate(elements):
            vector = self.emit_value(type_, f"insertelement {vector}, {element}, i32 {index}")
        return vector

    def _load_element(self, type_, slots):
        bits, *upper = (
            self.emit_value(I32, f"load i32, {self.emit_slot_pointer(next(slots))}")
            for _ in range(type_.words_per_element)
        )
        if upper:
            low, high = (self.emit_cast("zext", word, Type("i64")) for word in (bits, *upper))
            bits = self.emit_binary("or", low, self.emit_binary("shl", high, 32))
        bits = self.emit_cast("trunc", bits, Type(f"i{type_.width}"))
        return self.emit_cast("bitcast", bits, type_)

    def store_result(self, description, operands, value, is_acceptable=None):
        """Store `value` in a new field, and add the `Probe` for it."""
        type_ = value.type
        field = self.table.add_field(type_)
        extension = "zext" if type_.is_float else self.rng.choice(("zext", "sext"))
        description += f", stored by {extension}" if type_.width % 32 else ""
        self.probes.append(Probe(description, tuple(operands), field, is_acceptable))
        slots = itertools.count(field.slot)
        for index in range(type_.length):
            element = value
            if type_.length > 1:
                element = self.emit_value(
                    Type(type_.scalar), f"extractelement {value}, i32 {index}"
                )
            bits = self.emit_cast("bitcast", element, Type(f"i{type_.width}"))
            bits = self.emit_cast(extension, bits, Type(f"i{32 * type_.words_per_element}"))
            for shift in range(0, type_.width, 32):
                part = self.emit_binary("lshr", bits, shift) if shift else bits
                word = self.emit_cast("trunc", part, I32)
                self.emit(f"store {word}, {self.emit_slot_pointer(next(slots))}")

    def finish(self):
        """Return the `Shader`."""
        lines = [
            'target triple = "spirv-unknown-vulkan1.3-compute"',
            '@buffer.name = private unnamed_addr constant [2 x i8] c"B\\00"',
            *self.globals,
            "define void @main() #0 {",
            "entry:",
            *self.allocas,
            f"  %buffer = call {_BUFFER_TYPE} @llvm.spv.resource.handlefrombinding"
            "(i32 0, i32 0, i32 1, i32 0, ptr @buffer.name)",
            "  %lane = call i32 @llvm.spv.thread.id.i32(i32 0)",
            *self.lines,
            "  ret void",
            "}",
            f'attributes #0 = {{ convergent "hlsl.numthreads"="{GROUP_SIZE},1,1"'
            ' "hlsl.shader"="compute" }\n',
        ]
        return Shader("\n".join(lines), self.table.words, self.probes)
