"""The straight-line code of generated functions: assignments, side effects and conditions.

Every assignment is a bijective mix, so variables stay uniformly distributed and a compare with a
constant has the requested probability. Poison is never observed.
"""

TRACE_SIZE = 1 << 16
TRACE_GLOBALS = [
    f"@trace = external global [{TRACE_SIZE} x i32]",
    "@trace.length = external global i32",
]
INTEGERS = ("x", "y", "z")
UNIFORMS = ("u", "v", "w")  # These depend on %b alone.
UNIFORM_FUEL, UNIFORM_TEST = "uniform.fuel", "uniform.test"
TYPES = {
    "flag": "i1",
    "test": "i1",  # Often the condition of an earlier branch.
    UNIFORM_TEST: "i1",
    "has": "i1",  # While it is false, the next two are poison.
    "maybe": "i32",
    "maybe.test": "i1",
    "struct": "%pair.type",
    "vector": "<2 x i32>",
    "pointer": "ptr",
    "finite": "float",  # Positive, and never NaN or infinite.
    "float": "float",  # Often NaN or infinite, and often the same as "finite".
}
PAIR = "%pair.type = type { i32, i32 }"
TABLE = "@table = internal constant [4 x i32] [i32 11, i32 -7, i32 1234567, i32 90210]"
_ELEMENT_ACCESS = {
    "struct": ("insertvalue %pair.type {}, i32 {}, {}", "extractvalue %pair.type {}, {}"),
    "vector": ("insertelement <2 x i32> {}, i32 {}, i32 {}", "extractelement <2 x i32> {}, i32 {}"),
}
_EMPTY_OPTIONAL = {"has": "false", "maybe": "poison", "maybe.test": "poison"}
_INITIAL_VALUES = {
    "flag": "false",
    "test": "true",
    "maybe": "poison",
    "finite": "1.0",
    "float": "0x7FF8000000000000",
    "struct": "zeroinitializer",
    "vector": "<i32 1, i32 2>",
    "pointer": "@table",
}


def to_signed(number):
    return (number + 2**31) % 2**32 - 2**31


def append_to_trace(block, value):
    """Append to `block` the inlined equivalent of calling @emit on `value`."""
    length = block.add("length", "load i32, ptr @trace.length")
    index = block.add("index", f"and i32 {{}}, {TRACE_SIZE - 1}", length)
    slot = block.add("slot", "getelementptr i32, ptr @trace, i32 {}", index)
    block.add("", "store i32 {}, ptr {}", value, slot)
    block.add("", "store i32 {}, ptr @trace.length", block.add("longer", "add i32 {}, 1", length))


class StatementBuilder:
    """A builder that appends to `block`. `state` maps each variable to its current value.

    `choose_dominating_value(type)` returns a value of that type from a dominating block, or None.
    """

    def __init__(self, block, state, choose_dominating_value, rng, integers=INTEGERS):
        self.block, self.state, self.choose_dominating_value, self.rng = (
            block,
            state,
            choose_dominating_value,
            rng,
        )
        self.integers = integers
        self.defined_values = {"i32": [], "i1": []}

    def get_uniform_builder(self):
        """Return a builder for the same block that reads only the uniform variables."""
        builder = StatementBuilder(self.block, self.state, lambda kind: None, self.rng, UNIFORMS)
        builder.defined_values["i32"] = self.defined_values["i32"]
        return builder

    def emit_binary(self, opcode, left, right, name=None):
        return self.block.add(name or opcode, opcode + " i32 {}, {}", left, right)

    def emit_compare(self, predicate, left, right):
        self.defined_values["i1"].append(
            self.block.add("cmp", f"icmp {predicate} i32 {{}}, {{}}", left, right)
        )
        return self.defined_values["i1"][-1]

    def choose_multiplier(self):
        return to_signed(self.rng.getrandbits(32) | 1)

    def choose_variable(self, excluded=None):
        return self.state[self.rng.choice([name for name in self.integers if name != excluded])]

    def initialize_variables(self, extras):
        """Hash the arguments into the variables, so that small inputs also cover many paths."""
        previous = "%b"
        arguments = ("%a", "%b", "%a") if self.integers is INTEGERS else ("%b",) * 3
        for name, argument in zip(self.integers, arguments, strict=True):
            mixed = self.emit_binary("xor", argument, self.choose_multiplier())
            mixed = self.emit_binary("mul", mixed, self.choose_multiplier())
            previous = self.state[name] = self.emit_binary("add", mixed, previous, name)
            previous = self.emit_binary("lshr", previous, 7)
        self.state.update({name: _INITIAL_VALUES[name] for name in extras})
        if "maybe" in extras:
            self.state.update(_EMPTY_OPTIONAL)

    def emit_assignment(self, name, allow_constant):
        """Assign a new value to the variable `name`, and return an integer that depends on it."""
        if name in TYPES:
            return self._assign_extra(name)
        if allow_constant and self.rng.random() < 0.1:
            self.state[name] = self.choose_multiplier()
            return self.state[name]
        old, draw = self.state[name], self.rng.random()
        other = (
            self.rng.random() < 0.3 and self.choose_dominating_value("i32")
        ) or self.choose_variable(excluded=name)
        if draw < 0.4 or other is old:
            old, other = (
                self.emit_binary("mul", old, self.choose_multiplier()),
                self.rng.randint(1, 99),
            )
        elif draw < 0.6:
            other = self.emit_binary("lshr", other, self.rng.randint(1, 15))
        self.state[name] = self.emit_binary(
            self.rng.choice(("add", "sub", "xor")), old, other, name
        )
        self.defined_values["i32"].append(self.state[name])
        return self.state[name]

    def _assign_extra(self, name):
        old_value = self.emit_read(name)
        if name == "maybe":
            self.state.update(_EMPTY_OPTIONAL if self.rng.random() < 0.4 else self._emit_optional())
            return old_value
        if TYPES[name] == "i1":
            constant = self.rng.random() < 0.4
            new = self.rng.choice(("true", "false")) if constant else self.emit_condition(0.5)
        elif name == "finite":
            number = self.emit_binary("or", self.emit_binary("lshr", self.choose_variable(), 8), 1)
            new = self.block.add(name, "uitofp i32 {} to float", number)
        elif name == "float" and self.rng.random() < 0.5:
            new = self.state["finite"]
        elif name == "float":
            # The exponent is all ones. The quiet bit makes it NaN, and without it it is infinite.
            bits = self.emit_binary(
                "or", self.emit_binary("and", self.choose_variable(), 1 << 22), 0xFF << 23
            )
            new = self.block.add(name, "bitcast i32 {} to float", bits)
        elif name == "pointer":
            index = self.emit_binary("lshr", self.choose_variable(), 30)
            new = self.block.add(name, "getelementptr i32, ptr @table, i32 {}", index)
        else:
            operands = self.state[name], self.choose_variable(), self.rng.randrange(2)
            new = self.block.add(name, _ELEMENT_ACCESS[name][0], *operands)
        self.state[name] = new
        return old_value

    def _emit_optional(self):
        builder = (
            self.get_uniform_builder()
            if UNIFORMS[0] in self.state and self.rng.random() < 0.6
            else self
        )
        return {
            "has": "true",
            "maybe": builder.choose_variable(),
            "maybe.test": builder.emit_condition(0.5),
        }

    def emit_read(self, name):
        """Return an integer that depends on the variable `name`."""
        value = self.state[name]
        if TYPES.get(name) == "i1":
            return self.block.add("bit", "zext i1 {} to i32", value)
        if name == "maybe":
            select = "select i1 {}, i32 {}, i32 {}"
            value = self.block.add("picked", select, self.state["maybe.test"], value, 7)
            return self.block.add("known", select, self.state["has"], value, 1)
        if TYPES.get(name) == "float":
            return self.block.add("bits", "bitcast float {} to i32", value)
        if name == "pointer":
            return self.block.add("entry.value", "load i32, ptr {}", value)
        if name in _ELEMENT_ACCESS:
            return self.block.add("part", _ELEMENT_ACCESS[name][1], value, self.rng.randrange(2))
        return value

    def emit_side_effect(self, value, effects):
        if effects == "mixed":
            effects = self.rng.choice(("call", "store"))
        if effects == "call":
            self.block.add("", "call void @emit(i32 {})", value)
        elif effects == "store":
            append_to_trace(self.block, value)

    def emit_result(self, names):
        value = self.choose_multiplier() if not names else self.state[names[0]]
        for name in names[1:]:
            value = self.emit_binary("xor", value, self.emit_read(name))
        return self.emit_binary("add", value, self.rng.randint(1, 99)) if len(names) == 1 else value

    def emit_hash(self):
        return self.emit_binary("mul", self.choose_variable(), self.choose_multiplier())

    def emit_condition(self, probability):
        """Return an i1 that is true with approximately `probability`."""
        draw = self.rng.random()
        if probability == 0.5 and draw < 0.35:
            left, right = self.rng.sample(self.integers, 2)
            predicate = self.rng.choice(("slt", "sgt", "ult", "uge"))
            return self.emit_compare(predicate, self.state[left], self.state[right])
        if probability == 0.5 and draw < 0.7:
            bit = self.emit_binary("and", self.choose_variable(), 1 << self.rng.randint(3, 20))
            return self.emit_compare(self.rng.choice(("eq", "ne")), bit, 0)
        if draw < 0.85:
            return self.emit_compare("ult", self.emit_hash(), to_signed(int(probability * 2**32)))
        return self.emit_compare("ugt", self.emit_hash(), to_signed(int((1 - probability) * 2**32)))

    def emit_fuel_condition(self, probability, initial_fuel):
        """Decrement the fuel.

        Return an i1 that is true with about `probability` at `initial_fuel`, and false at zero.
        """
        name = "fuel" if self.integers is INTEGERS else UNIFORM_FUEL
        fuel = self.state[name] = self.emit_binary("sub", self.state[name], 1, name)
        bits = min(31, int(initial_fuel / probability).bit_length() - 1)
        # A uniform variable may be loop-invariant.
        value = (
            self.choose_variable()
            if name == "fuel"
            else self.emit_binary("add", self.choose_variable(), fuel)
        )
        value = self.emit_binary("mul", value, self.choose_multiplier())
        return self.emit_compare("slt", self.emit_binary("lshr", value, 32 - bits), fuel)

    def emit_false_condition(self):
        """Return an i1 that is always false, since no square is 2 modulo 4."""
        value = self.choose_variable()
        return self.emit_compare(
            "eq", self.emit_binary("and", self.emit_binary("mul", value, value), 3), 2
        )

    def emit_key(self, key_count, counter=None):
        """Return an integer below `key_count`.

        A loop's `counter` makes it vary between iterations.
        """
        value = (
            self.emit_binary("add", self.choose_variable(), counter)
            if counter
            else self.choose_variable()
        )
        value = self.emit_binary("mul", value, self.choose_multiplier())
        return self.emit_binary("lshr", value, 33 - key_count.bit_length(), "key")
