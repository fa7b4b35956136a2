"""Shaders of integer instructions and intrinsics, of widths 1 to 64, on edge values.

The inputs avoid undefined behavior and poison: no division by zero or overflow of one, and no
shift, or element index, out of range. Operands are often computed by an operation that wraps, so
that a lowering which leaves stale bits above a narrow integer's width gives a wrong result.
"""

import random

from harness.generators.differential.shader import (
    I1,
    I32,
    LANE_COUNT,
    Operand,
    ShaderBuilder,
    Type,
    Value,
    format_constant,
)

OPERATION_COUNT = 16
PREDICATES = "eq", "ne", "ugt", "uge", "ult", "ule", "sgt", "sge", "slt", "sle"
_BINARY_INTRINSICS = (
    *("smax", "smin", "umax", "umin"),
    *("sadd.sat", "uadd.sat", "ssub.sat", "usub.sat", "sshl.sat", "ushl.sat"),
)
_REDUCTIONS = "add", "mul", "and", "or", "xor", "smax", "smin", "umax", "umin"


def generate_shader(seed):
    """Return the `Shader` for `seed`. Two seeds in three use no integer of over 32 bits."""
    rng = random.Random(f"integers {seed}")
    builder = _IntegerBuilder(rng, max_width=64 if seed % 3 == 2 else 32)
    emitters, weights = zip(*_EMITTER_WEIGHTS.items(), strict=True)
    for emit_operation in rng.choices(emitters, weights, k=OPERATION_COUNT):
        builder.operands = []
        emit_operation(builder)
    return builder.finish()


def choose_integer(rng, width):
    """Return the bit pattern of an integer of `width` bits, most often at a boundary."""
    sign_bit, offset = 1 << width - 1, rng.choice((-1, 0, 0, 1))
    candidates = (
        *(offset, offset, sign_bit + offset, sign_bit + offset, rng.randint(-9, 9)),
        *((1 << rng.randrange(width)) + offset, -(1 << rng.randrange(width)), width + offset),
        *(rng.getrandbits(width), rng.getrandbits(width), rng.getrandbits(rng.randint(1, width))),
    )
    return rng.choice(candidates) % 2**width


def _is_defined(name, width, left, right):
    if name in ("udiv", "urem"):
        return right != 0
    if name in ("sdiv", "srem"):
        return right != 0 and (left, right) != (1 << width - 1, 2**width - 1)
    return True


class _IntegerBuilder(ShaderBuilder):
    def __init__(self, rng, max_width):
        super().__init__(rng)
        self.max_width = max_width
        self.operands = []  # Of the operation that is being written.

    def choose_width(self):
        common = [width for width in (1, 8, 16, 32, 64, 64) if width <= self.max_width]
        if self.rng.random() < 0.3:
            return self.rng.choice(common)
        return self.rng.randint(self.rng.choice((1, self.max_width - 31)), self.max_width)

    def choose_type(self, lengths=(1, 1, 1, 1, 1, 1, 2, 3, 4)):
        return Type(f"i{self.choose_width()}", self.rng.choice(lengths))

    def add_operand(self, type_, choose=None, is_constant=False):
        """Return a value whose element `index` in `lane` is `choose(lane, index)`.

        A constant takes the elements of lane 0.
        """
        choose = choose or (lambda lane, index: choose_integer(self.rng, type_.width))
        lanes = [[choose(lane, n) for n in range(type_.length)] for lane in range(LANE_COUNT)]
        self.operands.append(Operand(type_, lanes[:1] * LANE_COUNT if is_constant else lanes))
        if is_constant:
            return format_constant(type_, lanes[0])
        if self.rng.random() < 0.5:
            return self.load_operand(self.operands[-1])
        key, modulus = self.rng.getrandbits(type_.width) | 1, 2**type_.width
        opcode, invert = self.rng.choice(
            [
                ("add", lambda bits: bits - key),
                ("sub", lambda bits: bits + key),
                ("xor", lambda bits: bits ^ key),
                ("mul", lambda bits: bits * pow(key, -1, modulus)),
            ]
        )
        stored = [[invert(bits) % modulus for bits in elements] for elements in lanes]
        loaded = self.load_operand(Operand(type_, stored))
        return self.emit_binary(opcode, loaded, format_constant(type_, [key] * type_.length))

    def add_operand_pair(self, type_, name=""):
        """Return two operands on which the operation `name` is defined. One may be a constant."""
        rng, width = self.rng, type_.width
        constant_position = rng.choice((None, None, None, None, 0, 1, 1))
        left = self.add_operand(type_, is_constant=constant_position == 0)
        left_lanes = self.operands[-1].lanes

        def choose_right(lane, index):
            if "sh" in name:
                return rng.choice((0, width - 1, rng.randrange(width), rng.randrange(width)))
            lanes = left_lanes if constant_position == 1 else [left_lanes[lane]]
            while True:
                right = (
                    left_lanes[lane][index] if rng.random() < 0.1 else choose_integer(rng, width)
                )
                if all(_is_defined(name, width, each[index], right) for each in lanes):
                    return right

        return left, self.add_operand(type_, choose_right, constant_position == 1)

    def add_index(self, length):
        """Return an element index below `length`, of any type that can hold one."""
        type_ = Type(f"i{self.rng.choice((2, 3, 8, 32, self.max_width))}")
        return self.add_operand(type_, lambda lane, index: self.rng.randrange(length))

    def record(self, value, description=None):
        """Store `value`. By default its description is the last instruction."""
        description = description or self.lines[-1].partition(" = ")[2]
        self.store_result(description, self.operands, value)

    def emit_arithmetic(self):
        opcode = self.rng.choice(
            ("add", "sub", "mul", "and", "or", "xor", *2 * ("shl", "lshr", "ashr"))
        )
        self.record(self.emit_binary(opcode, *self.add_operand_pair(self.choose_type(), opcode)))

    def emit_division(self):
        type_ = self.choose_type()
        # Of the signed divisions of i1, only 0 / -1 is defined.
        opcode = self.rng.choice(("udiv", "urem", "sdiv", "srem")[: 2 if type_.width == 1 else 4])
        self.record(self.emit_binary(opcode, *self.add_operand_pair(type_, opcode)))

    def emit_compare(self):
        left, right = self.add_operand_pair(self.choose_type())
        compare = f"icmp {self.rng.choice(PREDICATES)} {left}, {right.name}"
        self.record(self.emit_value(left.type.with_scalar("i1"), compare))

    def emit_three_way_compare(self):
        left, right = self.add_operand_pair(self.choose_type())
        type_ = left.type.with_scalar(f"i{max(self.choose_width(), 2)}")
        name = f"{self.rng.choice('su')}cmp.{type_.suffix}.{left.type.suffix}"
        self.record(self.emit_intrinsic(type_, name, left, right))

    def emit_binary_intrinsic(self):
        name, type_ = self.rng.choice(_BINARY_INTRINSICS), self.choose_type()
        operands = self.add_operand_pair(type_, name)
        self.record(self.emit_intrinsic(type_, f"{name}.{type_.suffix}", *operands))

    def emit_unary_intrinsic(self):
        name = self.rng.choice(("abs", "ctlz", "cttz", "ctpop", "bitreverse", "bswap"))
        type_ = self.choose_type()
        if name == "bswap":
            type_ = type_.with_scalar(f"i{self.rng.randrange(16, self.max_width + 1, 16)}")
        is_poison = [Value(I1, "false")] if name in ("abs", "ctlz", "cttz") else []
        operand = self.add_operand(type_)
        self.record(self.emit_intrinsic(type_, f"{name}.{type_.suffix}", operand, *is_poison))

    def emit_funnel_shift(self):
        type_ = self.choose_type()
        high = self.add_operand(type_)
        low = high if self.rng.random() < 0.3 else self.add_operand(type_)
        amount = self.add_operand(type_, is_constant=self.rng.random() < 0.3)
        name = f"fsh{self.rng.choice('lr')}.{type_.suffix}"
        self.record(self.emit_intrinsic(type_, name, high, low, amount))

    def emit_overflow_intrinsic(self):
        type_ = self.choose_type()
        name = self.rng.choice("su") + self.rng.choice(("add", "sub", "mul", "mul"))
        name += f".with.overflow.{type_.suffix}"
        fields = type_, type_.with_scalar("i1")
        operands = self.add_operand_pair(type_)
        pair = self.emit_intrinsic(f"{{ {fields[0]}, {fields[1]} }}", name, *operands)
        for index, field in enumerate(fields):
            value = self.emit_value(field, f"extractvalue {pair}, {index}")
            self.record(value, f"field {index} of llvm.{name}")

    def emit_resize(self):
        value = self.add_operand(self.choose_type())
        description = str(value.type)
        for _ in range(self.rng.randint(1, 3)):
            type_ = value.type.with_scalar(f"i{self.choose_width()}")
            opcode = (
                "trunc" if type_.width < value.type.width else self.rng.choice(("zext", "sext"))
            )
            value = self.emit_cast(opcode, value, type_)
            description += f", {opcode} to {type_}"
        self.record(value, description)

    def emit_bitcast(self):
        """Reinterpret a vector as an integer, or as a vector of another length, or the reverse."""
        lengths = self.rng.sample((1, 2, 3, 4), 2)
        unit = self.rng.choice((1, 2, 4, 8, 16, self.rng.randint(1, 16)))
        unit = min(unit, self.max_width // max(lengths))
        source, target = (Type(f"i{unit * lengths[1 - n]}", lengths[n]) for n in range(2))
        self.record(self.emit_cast("bitcast", self.add_operand(source), target))

    def emit_select(self):
        type_ = self.choose_type()
        condition = self.add_operand(self.rng.choice((I1, type_.with_scalar("i1"))))
        left, right = self.add_operand_pair(type_)
        frozen = self.emit_value(type_, f"freeze {left}")
        self.record(self.emit_value(type_, f"select {condition}, {frozen}, {right}"))

    def emit_phi(self):
        condition = self.add_operand(I1)
        self.record(self.emit_diamond(condition, *self.add_operand_pair(self.choose_type())))

    def emit_switch(self):
        selector = self.add_operand(self.choose_type(lengths=(1,)))
        keys = sorted({elements[0] for elements in self.operands[0].lanes[:3]})
        labels = [self.make_name("case") for _ in keys]
        join, predecessor = self.make_name("join"), self.block
        cases = (
            f"{selector.type} {key}, label %{label}"
            for key, label in zip(keys, labels, strict=True)
        )
        self.emit(f"switch {selector}, label %{join} [ {' '.join(cases)} ]")
        for label in labels:
            self.start_block(label)
            self.emit(f"br label %{join}")
        self.start_block(join)
        incoming = (f"[ {n}, %{label} ]" for n, label in enumerate([predecessor, *labels]))
        case_number = self.emit_value(I32, f"phi i32 {', '.join(incoming)}")
        self.record(case_number, f"the case number of a switch on {selector.type} over {keys}")

    def emit_vector_operation(self):
        type_ = self.choose_type(lengths=(2, 3, 4))
        element_type, vector = Type(type_.scalar), self.add_operand(type_)
        match self.rng.choice(("extract", "insert", "shuffle", "reduce", "reduce")):
            case "extract":
                index = self.add_index(type_.length)
                result = self.emit_value(element_type, f"extractelement {vector}, {index}")
            case "insert":
                element, index = self.add_operand(element_type), self.add_index(type_.length)
                result = self.emit_value(type_, f"insertelement {vector}, {element}, {index}")
            case "shuffle":
                indices = self.rng.choices(range(2 * type_.length), k=self.rng.randint(2, 4))
                mask = format_constant(Type("i32", len(indices)), indices)
                shuffle = f"shufflevector {vector}, {self.add_operand(type_)}, {mask}"
                result = self.emit_value(Type(type_.scalar, len(indices)), shuffle)
            case _:
                name = f"vector.reduce.{self.rng.choice(_REDUCTIONS)}.{type_.suffix}"
                result = self.emit_intrinsic(element_type, name, vector)
        self.record(result)


_EMITTER_WEIGHTS = {
    _IntegerBuilder.emit_arithmetic: 8,
    _IntegerBuilder.emit_division: 4,
    _IntegerBuilder.emit_compare: 4,
    _IntegerBuilder.emit_three_way_compare: 1,
    _IntegerBuilder.emit_binary_intrinsic: 7,
    _IntegerBuilder.emit_unary_intrinsic: 6,
    _IntegerBuilder.emit_funnel_shift: 2,
    _IntegerBuilder.emit_overflow_intrinsic: 5,
    _IntegerBuilder.emit_resize: 2,
    _IntegerBuilder.emit_bitcast: 2,
    _IntegerBuilder.emit_select: 1,
    _IntegerBuilder.emit_phi: 1,
    _IntegerBuilder.emit_switch: 1,
    _IntegerBuilder.emit_vector_operation: 4,
}
