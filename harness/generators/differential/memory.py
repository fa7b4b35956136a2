"""Shaders that access memory at every size, offset and alignment, through every kind of pointer.

The objects are allocas, private and constant globals, and each lane's slice of a workgroup global
or of the buffer. Slices of adjacent lanes may share a word. Every byte is initialized and every
access is in bounds, no type has padding, and lanes race only by commutative atomics. After each
write the shader copies the objects that it may have changed into the buffer.
"""

import random
from typing import NamedTuple

from harness.generators.differential.integers import choose_integer
from harness.generators.differential.shader import (
    GROUP_SIZE,
    I1,
    I32,
    LANE_COUNT,
    Operand,
    Probe,
    ShaderBuilder,
    Type,
    Value,
)

OPERATION_COUNT = 8
_PRIVATE, _WORKGROUP, _BUFFER = "ptr addrspace(10)", "ptr addrspace(3)", "ptr addrspace(11)"
_POINTER_TYPES = {
    **dict.fromkeys(("alloca", "global"), "ptr"),
    **dict.fromkeys(("private", "constant"), _PRIVATE),
    "workgroup": _WORKGROUP,
    "buffer": _BUFFER,
}
_NARROW_TYPES = (
    *map(Type, ("i8", "i8", "i16", "i16", "i24", "i32", "i32", "float")),
    *(Type(scalar, length) for scalar in ("i8", "i16", "i32", "float") for length in (2, 3, 4)),
)
_WIDE_TYPES = *map(Type, ("i40", "i48", "i56", "i64", "i64", "double")), Type("i64", 2)
_COMMUTATIVE_ATOMICS = "add", "sub", "and", "or", "xor", "umax", "umin", "max", "min"
_BARRIER = "call void @llvm.spv.group.memory.barrier.with.group.sync()"


def generate_shader(seed):
    """Return the `Shader` for `seed`. Three seeds in four use no type of over 32 bits."""
    rng = random.Random(f"memory {seed}")
    builder = _MemoryBuilder(rng, is_wide=seed % 4 == 3)
    first_kind = rng.choice(("alloca", "private", "workgroup", "buffer"))
    for kind in (first_kind, first_kind, *rng.sample(list(_POINTER_TYPES), 2)):
        builder.add_object(kind)
    emitters, weights = zip(*_EMITTER_WEIGHTS.items(), strict=True)
    for emit_operation in rng.choices(emitters, weights, k=OPERATION_COUNT):
        builder.operands = []
        emit_operation(builder)
    return builder.finish()


class _Object(NamedTuple):
    kind: str  # A key of `_POINTER_TYPES`.
    base: Value
    size: int
    alignment: int

    def __str__(self):
        return f"{self.kind} {self.base.name} of {self.size} bytes"


class _Pointer(NamedTuple):
    value: Value
    objects: tuple  # Those that it may point into.
    alignment: int
    description: str


class _Layout(NamedTuple):
    """A type without padding, and a random constant of it."""

    type: str
    size: int
    constant: str


def _get_store_size(type_):
    return type_.length * type_.width // 8


class _MemoryBuilder(ShaderBuilder):
    def __init__(self, rng, is_wide):
        super().__init__(rng)
        self.is_wide = is_wide
        self.types = _NARROW_TYPES + (2 * _WIDE_TYPES if is_wide else ())
        self.objects = []
        self.operands = []  # Of the operation that is being written.

    # Inputs

    def add_input(self, type_, choose_bits):
        lanes = [
            [choose_bits() % 2**type_.width for _ in range(type_.length)] for _ in range(LANE_COUNT)
        ]
        self.operands.append(Operand(type_, lanes))
        return self.load_operand(self.operands[-1])

    def add_data(self, type_):
        return self.add_input(type_, lambda: self.rng.getrandbits(type_.width))

    def add_count(self, maximum):
        """Return an `i32` from 0 to `maximum`, which is often one of those two."""
        rng = self.rng
        return self.add_input(
            I32, lambda: rng.choice((0, maximum, *rng.choices(range(maximum + 1), k=4)))
        )

    # Objects

    def choose_layout(self, size):
        """Return a `_Layout` of `size` bytes: an array, or a packed struct of arrays."""
        rng = self.rng
        types = [
            each
            for each in self.types
            if _get_store_size(each).bit_count() == 1 and size % _get_store_size(each) == 0
        ]
        if size > 3 and rng.random() < 0.3:
            head_size = rng.choice(
                (rng.randrange(1, size), rng.randrange(4, size + 4, 4) % size or 1)
            )
            fields = self.choose_layout(head_size), self.choose_layout(size - head_size)
            type_ = f"<{{ {fields[0].type}, {fields[1].type} }}>"
            constants = ", ".join(f"{field.type} {field.constant}" for field in fields)
            return _Layout(type_, size, f"<{{ {constants} }}>")
        element = rng.choice(
            [each for each in types if size <= 16 * _get_store_size(each)] or types
        )
        count = size // _get_store_size(element)
        constants = ", ".join(f"{element} {self.choose_literal(element)}" for _ in range(count))
        return _Layout(f"[{count} x {element}]", size, f"[{constants}]")

    def choose_literal(self, type_):
        if type_.length > 1:
            scalar = Type(type_.scalar)
            elements = (f"{scalar} {self.choose_literal(scalar)}" for _ in range(type_.length))
            return f"<{', '.join(elements)}>"
        if type_.is_float:
            return str(self.rng.randint(-999, 999) / 8)
        return str(self.rng.getrandbits(type_.width))

    def add_object(self, kind):
        rng, pointer_type = self.rng, _POINTER_TYPES[kind]
        size = rng.choice((16, 20, 24, 32, 32, rng.randint(17, 31), rng.randint(17, 31), 144))
        alignment = size & -size & 3 or 4
        layout = self.choose_layout(size)
        initializer = rng.choice((layout.constant, layout.constant, "zeroinitializer"))
        space = pointer_type.removeprefix("ptr")
        base = Value(pointer_type, self.make_name("%object" if kind == "alloca" else "@object"))
        if kind == "alloca":
            self.allocas.append(f"  {base.name} = alloca {layout.type}, align {alignment}")
            self.emit(f"store {layout.type} {initializer}, {base}, align {alignment}")
        elif kind == "buffer":
            field = self.table.add_field(Type("i32", -(-size // 4)))
            start = self.emit_word_pointer(Value(I32, str(field.slot * LANE_COUNT)))
            base = self.emit_gep(layout.type, start, Value(I32, "%lane"))
        elif kind == "workgroup":
            slices = ", ".join([f"{layout.type} {initializer}"] * GROUP_SIZE)
            initializer = initializer if initializer == "zeroinitializer" else f"[{slices}]"
            type_ = f"[{GROUP_SIZE} x {layout.type}]"
            self.globals.append(
                f"{base.name} = internal{space} global {type_} {initializer}, align 4"
            )
            local_lane = self.emit_binary("urem", Value(I32, "%lane"), GROUP_SIZE)
            base = self.emit_gep(type_, base, Value(I32, "0"), local_lane)
        else:
            definition = (
                f"{'constant' if kind == 'constant' else 'global'} {layout.type} {initializer}"
            )
            self.globals.append(f"{base.name} = internal{space} {definition}, align {alignment}")
        self.objects.append(_Object(kind, base, size, alignment))

    def choose_object(self, is_written=False, alignment=1):
        """Return an `_Object` of at least `alignment`, or None if there is none."""
        candidates = [
            each
            for each in self.objects
            if each.alignment >= alignment and not (is_written and each.kind == "constant")
        ]
        return self.rng.choice(candidates) if candidates else None

    def dump_objects(self, description, objects):
        """Copy `objects` into the buffer, by words. The last word overlaps if the size is odd."""
        for each in dict.fromkeys(objects):
            field = self.table.add_field(Type("i32", -(-each.size // 4)))
            self.probes.append(Probe(f"{each} after {description}", tuple(self.operands), field))

            def copy_word(index, source=each, slot=field.slot):
                offset = self.emit_binary("mul", index, 4)
                if source.size % 4:
                    offset = self.emit_intrinsic(I32, "umin.i32", offset, f"i32 {source.size - 4}")
                pointer = self.emit_gep("i8", source.base, offset)
                word = self.emit_value(I32, f"load i32, {pointer}, align {source.alignment}")
                row = self.emit_binary("mul", self.emit_binary("add", index, slot), LANE_COUNT)
                self.emit(
                    f"store {word}, {self.emit_word_pointer(self.emit_binary('add', row, '%lane'))}"
                )

            if each.size <= 24 and self.rng.random() < 0.4:
                for index in range(field.type.length):
                    copy_word(Value(I32, str(index)))
            else:
                self.emit_loop(
                    Value(I32, "0"),
                    lambda index: self._count_up(copy_word, index),
                    field.type.length,
                )

    def _count_up(self, emit_body, index):
        emit_body(index)
        return self.emit_binary("add", index, 1)

    def emit_loop(self, start, emit_body, end):
        """Emit a do-while loop whose variable goes from `start` until it equals `end`.

        `emit_body` takes the variable, stays in its block, and returns the next value.
        """
        predecessor, header, exit_ = self.block, self.make_name("loop"), self.make_name("exit")
        self.emit(f"br label %{header}")
        self.start_block(header)
        variable = self.emit_value(start.type, f"phi {start.type} [ {start.name}, %{predecessor} ]")
        phi_index = len(self.lines) - 1
        following = emit_body(variable)
        self.lines[phi_index] += f", [ {following.name}, %{header} ]"
        is_done = self.emit_value(I1, f"icmp eq {following}, {getattr(end, 'name', end)}")
        self.emit(f"br {is_done}, label %{exit_}, label %{header}")
        self.start_block(exit_)

    # Pointers

    def emit_gep(self, element_type, pointer, *indices):
        flag = self.rng.choice(("", "inbounds "))
        operands = ", ".join(map(str, (element_type, pointer, *indices)))
        return self.emit_value(pointer.type, f"getelementptr {flag}{operands}")

    def make_simple_pointer(self, target, size, step):
        """Return a `_Pointer` to `size` bytes of `target`, at an offset that `step` divides."""
        rng, maximum = self.rng, (target.size - size) // step
        element = f"i{8 * step}"
        match rng.choice(("constant", "index", "index", "array", "backward", "integer")):
            case "constant":
                offset = rng.randint(0, maximum) * step
                value = self.emit_gep("i8", target.base, Value(I32, str(offset)))
                method = f"offset {offset}"
            case "array":
                indices = Value(Type("i64"), "0"), self.add_count(maximum)
                value = self.emit_gep(f"[{target.size // step} x {element}]", target.base, *indices)
                method = f"an index into an array of {element}"
            case "backward":
                last = self.emit_gep(element, target.base, Value(I32, str(maximum)))
                index_type = Type(rng.choice(("i8", "i16", "i32")))
                index = self.add_input(index_type, lambda: -rng.randint(0, min(maximum, 128)))
                value = self.emit_gep(element, last, index)
                method = f"{element} index {maximum} and then a negative {index_type} index"
            case "integer" if self.is_wide:
                address = self.emit_cast("ptrtoint", target.base, Type("i64"))
                offset = self.emit_binary("mul", self.add_count(maximum), step)
                address = self.emit_binary(
                    "add", address, self.emit_cast("zext", offset, Type("i64"))
                )
                value = self.emit_cast("inttoptr", address, target.base.type)
                method = f"ptrtoint plus {step} times an index"
            case _:
                index = self.emit_cast(
                    "zext", self.add_count(maximum), Type(rng.choice(("i32", "i64")))
                )
                value = self.emit_gep(element, target.base, index)
                method = f"an {element} index"
        return _Pointer(value, (target,), min(step, target.alignment), f"{target} at {method}")

    def make_pointer(self, size, is_written=False, alignment=1):
        """Return a `_Pointer` to `size` bytes, at most 16, which may be one of two at run time."""
        rng = self.rng
        step = max(alignment, rng.choice((1, 1, 2, 4, 4)))
        first = self.make_simple_pointer(self.choose_object(is_written, alignment), size, step)
        method = rng.choice(("simple", "simple", "simple", "select", "phi", "table"))
        if method == "simple":
            return first
        other = self.choose_object(is_written, alignment)
        if other.base.type != first.value.type and (alignment > 1 or rng.random() < 0.7):
            other = first.objects[0]
        second = self.make_simple_pointer(other, size, step)
        values = first.value, second.value
        if first.value.type != second.value.type:
            values = [self.emit_cast("addrspacecast", each, "ptr") for each in values]
        type_ = values[0].type
        if method == "select":
            value = self.emit_value(type_, f"select {self.add_data(I1)}, {values[0]}, {values[1]}")
        elif method == "phi":
            value = self.emit_diamond(self.add_data(I1), *values)
        else:
            table = Value("ptr", self.make_name("%table"))
            self.allocas.append(f"  {table.name} = alloca [2 x {type_}]")
            for index, each in enumerate(values):
                self.emit(f"store {each}, {self.emit_gep(type_, table, Value(I32, str(index)))}")
            value = self.emit_value(
                type_, f"load {type_}, {self.emit_gep(type_, table, self.add_count(1))}"
            )
        description = f"a {method} of ({first.description}) and ({second.description})"
        alignment = min(first.alignment, second.alignment)
        return _Pointer(value, first.objects + second.objects, alignment, description)

    def format_access(self, pointer):
        """Return `pointer` as the operand of an access, with an alignment that is not too high."""
        return f"{pointer.value}, align {self.rng.choice((1, *[pointer.alignment] * 3))}"

    # Operations

    def emit_load(self):
        type_ = self.rng.choice(self.types)
        pointer = self.make_pointer(_get_store_size(type_))
        opcode = "load volatile" if self.rng.random() < 0.1 else "load"
        value = self.emit_value(type_, f"{opcode} {type_}, {self.format_access(pointer)}")
        self.store_result(f"{opcode} {type_} from {pointer.description}", self.operands, value)

    def emit_store(self):
        type_ = self.rng.choice(self.types)
        pointer = self.make_pointer(_get_store_size(type_), is_written=True)
        is_constant = self.rng.random() < 0.2
        value = Value(type_, self.choose_literal(type_)) if is_constant else self.add_data(type_)
        opcode = "store volatile" if self.rng.random() < 0.1 else "store"
        self.emit(f"{opcode} {value}, {self.format_access(pointer)}")
        self.dump_objects(f"{opcode} {value} to {pointer.description}", pointer.objects)

    def emit_odd_width_access(self):
        """Store and reload an integer that is not whole bytes, then define its padding bits."""
        type_ = Type(f"i{self.rng.choice((1, 1, 7, 12, 20, 31, *[33, 57] * self.is_wide))}")
        container = Type(f"i{-(-type_.width // 8) * 8}")
        pointer = self.make_pointer(_get_store_size(container), is_written=True)
        self.emit(f"store {self.add_data(type_)}, {self.format_access(pointer)}")
        value = self.emit_value(type_, f"load {type_}, {self.format_access(pointer)}")
        description = f"a store and load of {type_} at {pointer.description}"
        self.store_result(description, self.operands, value)
        self.emit(f"store {container} 0, {self.format_access(pointer)}")
        self.dump_objects(description, pointer.objects)

    def emit_aggregate_copy(self):
        """Load a struct, read one field, replace another, and store the struct elsewhere."""
        types = [each for each in self.types if _get_store_size(each) in (1, 2, 4)]
        first, second, third = self.rng.choices(types, k=3)
        type_ = f"<{{ {first}, [2 x {second}], {third} }}>"
        size = sum(map(_get_store_size, (first, second, second, third)))
        source, target = self.make_pointer(size), self.make_pointer(size, is_written=True)
        loaded = self.emit_value(type_, f"load {type_}, {self.format_access(source)}")
        field = self.emit_value(second, f"extractvalue {loaded}, 1, 1")
        description = f"{type_} from {source.description}"
        self.store_result(f"field 1, 1 of {description}", self.operands, field)
        changed = self.emit_value(type_, f"insertvalue {loaded}, {self.add_data(third)}, 2")
        self.emit(f"store {changed}, {self.format_access(target)}")
        self.dump_objects(f"a copy of {description} to {target.description}", target.objects)

    def emit_memory_intrinsic(self):
        rng, name = self.rng, self.rng.choice(("memset", "memcpy", "memmove"))
        target = self.choose_object(is_written=True)
        source = rng.choice([each for each in self.objects if each != target])
        if name == "memset" or (name == "memmove" and rng.random() < 0.8):
            source = target
        step, limit = rng.choice((1, 1, 2, 4, 4)), min(source.size, target.size)
        count = rng.choice((rng.randint(0, limit // step), limit // step - rng.randint(0, 3)))
        length = Value(Type(rng.choice(("i32", "i64"))), str(count * step))
        if rng.random() < 0.5:
            scaled = self.emit_binary("mul", self.add_count(count), step)
            length = self.emit_cast("zext", scaled, length.type)
        pointers = [
            self.make_pointer(count * step, is_written=True)
            if name == "memset" and count * step <= 16
            else self.make_simple_pointer(each, count * step, rng.choice((step, step, 1)))
            for each in ([target] if name == "memset" else [target, source])
        ]
        arguments = [
            f"{each.value.type} align {each.alignment} {each.value.name}" for each in pointers
        ]
        if name == "memset":
            is_constant = rng.random() < 0.5
            arguments.append(
                f"i8 {rng.choice((0, -1, 90))}" if is_constant else str(self.add_data(Type("i8")))
            )
        self.emit(f"call void @llvm.{name}({', '.join(arguments)}, {length}, i1 false)")
        locations = " from ".join(each.description for each in pointers)
        self.dump_objects(
            f"{name} of {length} bytes (step {step}) to {locations}", pointers[0].objects
        )

    def emit_pointer_loop(self):
        """Increment elements through a pointer that is the loop's induction variable."""
        target, type_ = (
            self.choose_object(is_written=True),
            Type(self.rng.choice(("i8", "i16", "i32"))),
        )
        step = _get_store_size(type_)
        alignment = min(step, target.alignment)
        count = self.emit_binary("add", self.add_count(target.size // step - 1), 1)

        def increment(pointer):
            value = self.emit_value(type_, f"load {type_}, {pointer}, align {alignment}")
            self.emit(f"store {self.emit_binary('add', value, 77)}, {pointer}, align {alignment}")
            return self.emit_gep(type_, pointer, Value(I32, "1"))

        self.emit_loop(target.base, increment, self.emit_gep(type_, target.base, count))
        self.dump_objects(f"a loop over a pointer to {type_}", [target])

    def emit_pointer_compare(self):
        """Order and subtract two pointers into one object, and test equality with any other."""
        rng, target = self.rng, self.choose_object()
        left, right = (self.make_simple_pointer(target, 1, rng.choice((1, 4))) for _ in range(2))
        description = f"({left.description}) and ({right.description})"
        predicate = rng.choice(("eq", "ne", "ult", "ule", "ugt", "uge"))
        order = self.emit_value(I1, f"icmp {predicate} {left.value}, {right.value.name}")
        self.store_result(f"icmp {predicate} of {description}", self.operands, order)
        integer = Type("i64") if self.is_wide else I32
        addresses = [self.emit_cast("ptrtoint", each.value, integer) for each in (left, right)]
        difference = self.emit_binary("sub", *addresses)
        self.store_result(f"the difference of {description}", self.operands, difference)
        type_ = target.base.type
        other = rng.choice(
            ["null", *(each.base.name for each in self.objects if each.base.type == type_)]
        )
        either = self.emit_value(
            type_, f"select {self.add_data(I1)}, {left.value}, {type_} {other}"
        )
        is_equal = self.emit_value(I1, f"icmp eq {either}, {other}")
        description = f"icmp eq of {other} and a select of ({left.description}) and {other}"
        self.store_result(description, self.operands, is_equal)

    def choose_ordering(self, orderings=("monotonic", "acquire", "release", "acq_rel", "seq_cst")):
        scope = self.rng.choice(("", 'syncscope("device") ', 'syncscope("workgroup") '))
        return scope + self.rng.choice(orderings)

    def emit_atomic(self):
        """Apply an atomic to a word that no other lane accesses, so that its result is known."""
        rng = self.rng
        if self.choose_object(is_written=True, alignment=4) is None:
            return self.emit_store()
        pointer = self.make_pointer(4, is_written=True, alignment=4)
        operand = self.add_input(I32, lambda: choose_integer(rng, 32))
        operation = rng.choice((*_COMMUTATIVE_ATOMICS, "xchg", "load", "store"))
        ordering = self.choose_ordering(("monotonic", "seq_cst"))
        description = f"atomic {operation} at {pointer.description}"
        if operation == "store":
            self.emit(f"store atomic {operand}, {pointer.value} {ordering}, align 4")
        else:
            instruction = (
                f"atomicrmw {operation} {pointer.value}, {operand} {self.choose_ordering()}"
            )
            if operation == "load":
                instruction = f"load atomic i32, {pointer.value} {ordering}, align 4"
            self.store_result(description, self.operands, self.emit_value(I32, instruction))
        if rng.random() < 0.3:
            self.emit(f"fence {self.choose_ordering(('acquire', 'release', 'acq_rel', 'seq_cst'))}")
        return self.dump_objects(description, pointer.objects)

    def emit_contended_atomic(self):
        """Let all lanes apply one commutative atomic to four shared words."""
        rng, operation = self.rng, self.rng.choice(_COMMUTATIVE_ATOMICS)
        index, operand = self.add_count(3), self.add_input(I32, lambda: choose_integer(rng, 32))
        if rng.random() < 0.5:
            field = self.table.add_field(I32)
            pointer = self.emit_word_pointer(
                self.emit_binary("add", index, field.slot * LANE_COUNT)
            )
            self.emit_value(
                I32, f'atomicrmw {operation} {pointer}, {operand} syncscope("device") monotonic'
            )
            self.probes.append(Probe(f"atomic {operation} by all lanes in the buffer", (), field))
            return
        counters = Value(_WORKGROUP, self.make_name("@counters"))
        initializer = rng.choice(("zeroinitializer", "[i32 -1, i32 7, i32 0, i32 -2147483648]"))
        self.globals.append(
            f"{counters.name} = internal addrspace(3) global [4 x i32] {initializer}"
        )
        pointer = self.emit_gep("i32", counters, index)
        self.emit_value(I32, f"atomicrmw {operation} {pointer}, {operand} {self.choose_ordering()}")
        self.emit(_BARRIER)
        total = self.emit_value(I32, f"load i32, {pointer}")
        self.store_result(f"atomic {operation} by all lanes on {counters}", self.operands, total)


_EMITTER_WEIGHTS = {
    _MemoryBuilder.emit_load: 8,
    _MemoryBuilder.emit_store: 8,
    _MemoryBuilder.emit_odd_width_access: 1,
    _MemoryBuilder.emit_aggregate_copy: 2,
    _MemoryBuilder.emit_memory_intrinsic: 8,
    _MemoryBuilder.emit_pointer_loop: 1,
    _MemoryBuilder.emit_pointer_compare: 2,
    _MemoryBuilder.emit_atomic: 3,
    _MemoryBuilder.emit_contended_atomic: 1,
}
