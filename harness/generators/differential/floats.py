"""Shaders of floating-point instructions and intrinsics, without fast-math flags, on edge values.

The inputs include quiet NaNs, infinities, signed zeros, rounding ties and negative bases. They
include no subnormal, which Vulkan may flush, and no finite value outside the range for which Vulkan
bounds an operation's error. A conversion to an integer is in range, unless it saturates.
"""

import math
import random

from harness.generators.differential.integers import choose_integer
from harness.generators.differential.shader import (
    I32,
    LANE_COUNT,
    Operand,
    ShaderBuilder,
    Type,
    Value,
    format_constant,
)
from harness.oracles import float_accuracy
from harness.oracles.float_accuracy import FORMATS

OPERATION_COUNT = 16
_PREDICATES = (
    *(order + relation for order in "ou" for relation in ("eq", "ne", "gt", "ge", "lt", "le")),
    *("ord", "uno", "true", "false"),
)
_ARITIES = {
    **dict.fromkeys(("fabs", "floor", "ceil", "trunc", "rint", "nearbyint"), 1),
    **dict.fromkeys(("round", "roundeven", "sqrt", "canonicalize"), 1),
    **dict.fromkeys(("copysign", "minnum", "maxnum", "minimum", "maximum"), 2),
    **dict.fromkeys(("minimumnum", "maximumnum"), 2),
    **dict.fromkeys(("fma", "fmuladd"), 3),
}
_TRANSCENDENTAL_ARITIES = {
    **dict.fromkeys(("exp", "exp2", "exp10", "log", "log2", "log10", "sin", "cos", "tan"), 1),
    **dict.fromkeys(("asin", "acos", "atan", "sinh", "cosh", "tanh"), 1),
    **dict.fromkeys(("atan2", "pow"), 2),
}
_MAX_MAGNITUDES = {"sin": 3.14, "cos": 3.14, "tan": 1.5, "sinh": 10, "cosh": 10, "tanh": 10}


def generate_shader(seed):
    """Return the `Shader` for `seed`. Of five seeds, one also uses `double` and one `half`."""
    rng = random.Random(f"floats {seed}")
    builder = _FloatBuilder(rng, ("float", "float", "float", "double", "half")[seed % 5])
    emitters, weights = zip(*_EMITTER_WEIGHTS.items(), strict=True)
    for emit_operation in rng.choices(emitters, weights, k=OPERATION_COUNT):
        builder.operands = []
        emit_operation(builder)
    return builder.finish()


def _choose_number(rng, format_):
    """Return a value of `format_` that is not subnormal, most often at a boundary."""
    epsilon, integral_limit = 2.0 ** (1 - format_.precision), 2.0 ** (format_.precision - 1)
    candidates = (
        *(0.0, 0.0, math.inf, math.nan, 1.0, float(rng.randint(2, 9))),
        *(rng.randrange(6) + 0.5, rng.choice((0.5 - epsilon / 4, 1 - epsilon / 2, 1 + epsilon))),
        integral_limit + rng.choice((-1.5, -0.5, 0, 1, integral_limit)),
        2.0 ** rng.choice((7, 8, 15, 16, 31, 32, 63, 64)) * rng.choice((1, 1 - epsilon / 2)),
        rng.choice((format_.min_normal, format_.max_finite)),
        *(rng.random(), rng.uniform(0, 4), rng.uniform(0, 100)),
        math.ldexp(
            1 + rng.random(), rng.randint(1 - format_.max_exponent, format_.max_exponent - 1)
        ),
    )
    number = format_.decode(format_.encode(rng.choice(candidates) * rng.choice((1, -1))))
    return 0.0 if 0 < abs(number) < format_.min_normal else number


def _is_in_domain(name, format_, position, number):
    """Return whether Vulkan bounds the error of `name` with `number` as operand `position`."""
    if number == 0 or not math.isfinite(number):
        return True
    if name == "atan2" or (name, position) == ("fdiv", 1):
        # Vulkan's range for a double divisor is that of a float.
        limit = 2.0 ** min(format_.max_exponent - 1, 126)
        limit = math.sqrt(limit) if name == "atan2" else limit
        return 1 / limit <= abs(number) <= limit
    return abs(number) <= _MAX_MAGNITUDES.get(name, math.inf)


def _format_literal(format_, bits):
    if format_.width == 16:
        return f"0xH{bits:04X}"
    return f"0x{FORMATS['double'].encode(format_.decode(bits)):016X}"


class _FloatBuilder(ShaderBuilder):
    def __init__(self, rng, optional_scalar):
        super().__init__(rng)
        self.optional_scalar = optional_scalar
        self.operands = []  # Of the operation that is being written.

    def choose_type(self, lengths=(1, 1, 1, 1, 1, 1, 2, 3, 4), has_double=True):
        scalar = self.rng.choice(("float", self.optional_scalar, self.optional_scalar))
        scalar = "float" if scalar == "double" and not has_double else scalar
        return Type(scalar, self.rng.choice(lengths))

    def choose_integer_type(self, float_type):
        widths = (
            (64, 64, 48, 32, 20) if self.optional_scalar == "double" else (32, 32, 32, 20, 8, 1)
        )
        return float_type.with_scalar(f"i{self.rng.choice(widths)}")

    def add_operand(self, type_, choose_bits, is_constant=False):
        lanes = [[choose_bits() for _ in range(type_.length)] for _ in range(LANE_COUNT)]
        self.operands.append(Operand(type_, lanes[:1] * LANE_COUNT if is_constant else lanes))
        if not is_constant:
            return self.load_operand(self.operands[-1])
        literals = [_format_literal(FORMATS[type_.scalar], bits) for bits in lanes[0]]
        return format_constant(type_, literals)

    def add_float(self, type_, is_allowed=lambda number: True, is_constant=False):
        """Return an operand whose elements all satisfy `is_allowed`."""
        format_ = FORMATS[type_.scalar]

        def choose_bits():
            while not is_allowed(number := _choose_number(self.rng, format_)):
                pass
            return format_.encode(number)

        return self.add_operand(type_, choose_bits, is_constant)

    def add_floats(self, name, type_, count):
        """Return `count` operands for the operation `name`. One of several may be a constant."""
        constant_position = self.rng.randrange(4 * count) if count > 1 else None
        format_ = FORMATS[type_.scalar]
        return [
            self.add_float(
                type_,
                lambda number, position=position: _is_in_domain(name, format_, position, number),
                position == constant_position,
            )
            for position in range(count)
        ]

    def record(self, name, value, description=None):
        """Store `value`, the result of the operation `name` on `self.operands`."""
        description = description or self.lines[-1].partition(" = ")[2]
        if not value.type.is_float:
            return self.store_result(description, self.operands, value)
        format_, types = FORMATS[value.type.scalar], [operand.type for operand in self.operands]

        def decode(type_, bits):
            if type_.is_float:
                return FORMATS[type_.scalar].decode(bits)
            return bits - (bits >> type_.width - 1 << type_.width)

        def is_acceptable(elements, expected, actual):
            numbers = [decode(*pair) for pair in zip(types, elements, strict=True)]
            results = format_.decode(expected), format_.decode(actual)
            is_extended = actual >> format_.width == 0
            return is_extended and float_accuracy.is_acceptable(name, format_, numbers, *results)

        return self.store_result(description, self.operands, value, is_acceptable)

    def emit_arithmetic(self):
        opcode = self.rng.choice(("fadd", "fsub", "fmul", "fdiv", "frem", "fneg"))
        type_ = self.choose_type()
        if opcode == "fneg":
            self.record(opcode, self.emit_value(type_, f"fneg {self.add_float(type_)}"))
        else:
            self.record(opcode, self.emit_binary(opcode, *self.add_floats(opcode, type_, 2)))

    def emit_compare(self):
        """Use a comparison as a value, in a select of its operands, or as a branch condition."""
        type_, predicate = self.choose_type(), self.rng.choice(_PREDICATES)
        left, right = self.add_floats("fcmp", type_, 2)
        if self.rng.random() < 0.1:
            right = left
        description = f"fcmp {predicate} {left}, {right.name}"
        condition = self.emit_value(type_.with_scalar("i1"), description)
        use = self.rng.choice(("value", "select", "branch"))
        if use == "select":
            selected = self.emit_value(type_, f"select {condition}, {left}, {right}")
            self.record("select", selected, f"a select of the operands by {description}")
        elif use == "branch" and type_.length == 1:
            taken = self.emit_diamond(condition, Value(I32, "1"), Value(I32, "0"))
            self.record("fcmp", taken, f"a branch on {description}")
        else:
            self.record("fcmp", condition)

    def emit_call(self, name, type_, arity):
        operands = self.add_floats(name, type_, arity)
        self.record(name, self.emit_intrinsic(type_, f"{name}.{type_.suffix}", *operands))

    def emit_basic_intrinsic(self):
        name = self.rng.choice(list(_ARITIES))
        # LLVM's x86 code generator aborts on a vector `canonicalize`.
        type_ = self.choose_type(lengths=(1,)) if name == "canonicalize" else self.choose_type()
        self.emit_call(name, type_, _ARITIES[name])

    def emit_transcendental(self):
        """Vulkan has these functions for `half` and `float` only."""
        name = self.rng.choice([*_TRANSCENDENTAL_ARITIES, "pow", "pow"])
        self.emit_call(name, self.choose_type(has_double=False), _TRANSCENDENTAL_ARITIES[name])

    def emit_integer_power(self):
        if self.rng.random() < 0.5:
            name, type_ = "powi", self.choose_type(has_double=False)
            # No intermediate power may overflow: LLVM leaves the order of the products open.
            base = self.add_float(type_, lambda x: not (0 < abs(x) < 0.25 or 6 < abs(x) < math.inf))
            exponent = self.add_operand(I32, lambda: self.rng.randint(-5, 5) % 2**32)
        else:
            name, type_ = "ldexp", self.choose_type()
            base, limit = self.add_float(type_), 2 * FORMATS[type_.scalar].max_exponent + 9
            exponent = self.add_operand(
                type_.with_scalar("i32"),
                lambda: self.rng.randint(*self.rng.choice(((-9, 9), (-limit, limit)))) % 2**32,
            )
        suffixes = f"{type_.suffix}.{exponent.type.suffix}"
        self.record(name, self.emit_intrinsic(type_, f"{name}.{suffixes}", base, exponent))

    def emit_decomposition(self):
        # LLVM's x86 code generator aborts on `modf` of half, and on both for some vector types.
        type_ = self.choose_type(lengths=(1,))
        if type_.scalar != "half" and self.rng.random() < 0.5:
            name, fields = f"modf.{type_.suffix}", (type_, type_)
            operand = self.add_float(type_)
        else:
            fields = type_, type_.with_scalar("i32")
            name = f"frexp.{type_.suffix}.{fields[1].suffix}"
            operand = self.add_float(type_, math.isfinite)  # Else the exponent is unspecified.
        pair = self.emit_intrinsic(f"{{ {fields[0]}, {fields[1]} }}", name, operand)
        for index, field in enumerate(fields):
            value = self.emit_value(field, f"extractvalue {pair}, {index}")
            self.record(name, value, f"field {index} of llvm.{name}")

    def emit_class_test(self):
        type_, mask = self.choose_type(), Value(I32, str(self.rng.getrandbits(10)))
        name = f"is.fpclass.{type_.suffix}"
        result = self.emit_intrinsic(type_.with_scalar("i1"), name, self.add_float(type_), mask)
        self.record(name, result)

    def emit_conversion_to_integer(self):
        source = self.choose_type()
        target, opcode = self.choose_integer_type(source), self.rng.choice(("fptosi", "fptoui"))
        if self.rng.random() < 0.4:
            name = f"{opcode}.sat.{target.suffix}.{source.suffix}"
            self.record(name, self.emit_intrinsic(target, name, self.add_float(source)))
            return
        low = -(2 ** (target.width - 1)) if opcode == "fptosi" else 0
        operand = self.add_float(
            source, lambda x: math.isfinite(x) and low <= int(x) < low + 2**target.width
        )
        self.record(opcode, self.emit_cast(opcode, operand, target))

    def emit_conversion_from_integer(self):
        target, opcode = self.choose_type(), self.rng.choice(("sitofp", "uitofp"))
        source = self.choose_integer_type(target)
        operand = self.add_operand(source, lambda: choose_integer(self.rng, source.width))
        self.record(opcode, self.emit_cast(opcode, operand, target))

    def emit_resize(self):
        if self.optional_scalar == "float":
            return self.emit_arithmetic()
        source = self.choose_type()
        target = source.with_scalar(self.optional_scalar if source.scalar == "float" else "float")
        opcode = "fpext" if target.width > source.width else "fptrunc"
        return self.record(opcode, self.emit_cast(opcode, self.add_float(source), target))

    def emit_reduction(self):
        type_ = self.choose_type(lengths=(2, 3, 4))
        name = f"vector.reduce.{self.rng.choice(('fmin', 'fmax', 'fminimum', 'fmaximum'))}"
        vector = self.add_float(type_)
        self.record(name, self.emit_intrinsic(Type(type_.scalar), f"{name}.{type_.suffix}", vector))


_EMITTER_WEIGHTS = {
    _FloatBuilder.emit_arithmetic: 7,
    _FloatBuilder.emit_compare: 8,
    _FloatBuilder.emit_basic_intrinsic: 14,
    _FloatBuilder.emit_transcendental: 10,
    _FloatBuilder.emit_integer_power: 2,
    _FloatBuilder.emit_decomposition: 1,
    _FloatBuilder.emit_class_test: 1,
    _FloatBuilder.emit_conversion_to_integer: 4,
    _FloatBuilder.emit_conversion_from_integer: 3,
    _FloatBuilder.emit_resize: 2,
    _FloatBuilder.emit_reduction: 1,
}
