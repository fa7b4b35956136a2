"""Compiles an instruction, once, to a function `run(wave, lanes)` of the active lanes."""

from harness.oracles.wave import arithmetic
from harness.oracles.wave.errors import ExecutionError, UnsupportedIRError
from harness.oracles.wave.memory import compute_offset, get_size
from harness.oracles.wave.values import POISON, find_undefined, splat_value, to_signed


def require_defined(value, action):
    """Return `value`. Raise `ExecutionError`, naming `action`, if it has undef or poison."""
    if type(value) is not int and (undefined := find_undefined((value,))):
        raise ExecutionError(f"{action} {undefined.value}")
    return value


def compile_pure(result, function, operands):
    def run_two(wave, lanes):
        for lane in lanes:
            registers = lane.registers
            registers[result] = function(registers[left], registers[right])

    def run_any(wave, lanes):
        for lane in lanes:
            registers = lane.registers
            registers[result] = function(*[registers[operand] for operand in operands])

    if len(operands) != 2:
        return run_any
    left, right = operands
    return run_two


def vectorize(function, type_):
    """Return `function` lifted to operands of `type_`.

    A scalar operand among vectors is broadcast.
    """
    if type_.kind != "vector":
        return function
    return lambda *operands: tuple(
        map(function, *(x if type(x) is tuple else (x,) * type_.count for x in operands))
    )


def _compile_two_operands(cursor, result, factory, name, flags):
    type_, left = cursor.parse_typed_operand()
    cursor.expect(",")
    function = vectorize(factory(name, type_.scalar.bits, flags), type_)
    return compile_pure(result, function, (left, cursor.parse_operand(type_)))


def _compile_binary(cursor, result, opcode):
    return _compile_two_operands(
        cursor, result, arithmetic.build_binary, opcode, cursor.parse_flags()
    )


def _compile_icmp(cursor, result, opcode):
    flags = cursor.parse_flags()
    return _compile_two_operands(
        cursor, result, arithmetic.build_comparison, cursor.take_word(), flags
    )


def _compile_cast(cursor, result, opcode):
    flags = cursor.parse_flags()
    source, operand = cursor.parse_typed_operand()
    cursor.expect("to")
    function = arithmetic.build_cast(
        opcode, source.scalar.bits, cursor.parse_type().scalar.bits, flags
    )
    return compile_pure(result, vectorize(function, source), (operand,))


def _compile_bitcast(cursor, result, opcode):
    source, operand = cursor.parse_typed_operand()
    cursor.expect("to")
    target = cursor.parse_type()
    width = target.scalar.bits

    def convert(value):
        elements = value if source.fields else (value,)
        if undefined := find_undefined(elements):
            return splat_value(target, undefined)
        aggregate = sum(element << i * source.scalar.bits for i, element in enumerate(elements))
        return (
            tuple((aggregate >> i * width) % (1 << width) for i in range(target.count)) or aggregate
        )

    return compile_pure(result, convert, (operand,))


def _compile_select(cursor, result, opcode):
    types, operands = zip(*cursor.parse_typed_operands(), strict=True)
    return compile_pure(result, vectorize(arithmetic.evaluate_select, types[0]), operands)


def _compile_freeze(cursor, result, opcode):
    type_, operand = cursor.parse_typed_operand()

    def freeze_value(wave, type_, value):
        if type_.fields:
            return tuple(
                freeze_value(wave, type_.get_member_type(i), element)
                for i, element in enumerate(value)
            )
        return value if type(value) is int else wave.choose_frozen_value(type_.bits)

    def run(wave, lanes):
        for lane in lanes:
            lane.registers[result] = freeze_value(wave, type_, lane.registers[operand])

    return run


def _replace_element(aggregate, path, element):
    if not path:
        return element
    index = path[0]
    return (
        *aggregate[:index],
        _replace_element(aggregate[index], path[1:], element),
        *aggregate[index + 1 :],
    )


def _parse_indices(cursor):
    path = []
    while cursor.accept_comma():
        path.append(int(cursor.take_word()))
    return path


def _compile_extractvalue(cursor, result, opcode):
    _, operand = cursor.parse_typed_operand()
    path = _parse_indices(cursor)

    def extract(value):
        for index in path:
            value = value[index]
        return value

    return compile_pure(result, extract, (operand,))


def _compile_insertvalue(cursor, result, opcode):
    _, aggregate = cursor.parse_typed_operand()
    cursor.expect(",")
    _, element = cursor.parse_typed_operand()
    path = _parse_indices(cursor)
    return compile_pure(result, lambda x, y: _replace_element(x, path, y), (aggregate, element))


def _is_in_range(vector, index):
    return type(index) is int and index < len(vector)


def _extract_element(vector, index):
    return vector[index] if _is_in_range(vector, index) else POISON


def _insert_element(vector, element, index):
    return (
        _replace_element(vector, [index], element)
        if _is_in_range(vector, index)
        else (POISON,) * len(vector)
    )


def _shuffle_vector(left, right, mask):
    return tuple(_extract_element(left + right, index) for index in mask)


def _create_compiler(function):
    return lambda cursor, result, opcode: compile_pure(
        result, function, [operand for _, operand in cursor.parse_typed_operands()]
    )


def _compile_getelementptr(cursor, result, opcode):
    cursor.parse_flags()
    pointee = cursor.parse_type()
    cursor.expect(",")
    types, operands = zip(*cursor.parse_typed_operands(), strict=True)
    if any(type_.fields for type_ in types):
        raise UnsupportedIRError("a vector of addresses")

    def compute_address(*values):
        if undefined := find_undefined(values):
            return undefined
        base, *indices = (to_signed(x, t.bits) for x, t in zip(values, types, strict=True))
        return (base + compute_offset(pointee, indices)) % (1 << 64)

    return compile_pure(result, compute_address, operands)


def _compile_alloca(cursor, result, opcode):
    size = get_size(cursor.parse_type())
    if cursor.accept_comma() and cursor.peek() != "align":
        size *= cursor.parse_constant(cursor.parse_type())

    def run(wave, lanes):
        for lane in lanes:
            lane.registers[result] = lane.memory.allocate(size)

    return run


def _compile_load(cursor, result, opcode):
    cursor.parse_flags()
    type_ = cursor.parse_type()
    cursor.expect(",")
    _, pointer = cursor.parse_typed_operand()

    def run(wave, lanes):
        for lane in lanes:
            address = require_defined(lane.registers[pointer], "loads from")
            lane.registers[result] = lane.memory.load(type_, address)

    return run


def _compile_store(cursor, result, opcode):
    cursor.parse_flags()
    type_, operand = cursor.parse_typed_operand()
    cursor.expect(",")
    _, pointer = cursor.parse_typed_operand()

    def run(wave, lanes):
        for lane in lanes:
            address = require_defined(lane.registers[pointer], "stores to")
            value = require_defined(lane.registers[operand], "stores")
            lane.memory.store(type_, address, value)
            name, offset = lane.memory.locate(address, 1)
            if name:
                lane.trace.append(("store", name, offset, value))

    return run


COMPILERS = {
    **dict.fromkeys(arithmetic.BINARY, _compile_binary),
    **dict.fromkeys(arithmetic.CASTS, _compile_cast),
    "icmp": _compile_icmp,
    "bitcast": _compile_bitcast,
    "select": _compile_select,
    "freeze": _compile_freeze,
    "extractvalue": _compile_extractvalue,
    "insertvalue": _compile_insertvalue,
    "extractelement": _create_compiler(_extract_element),
    "insertelement": _create_compiler(_insert_element),
    "shufflevector": _create_compiler(_shuffle_vector),
    "getelementptr": _compile_getelementptr,
    "alloca": _compile_alloca,
    "load": _compile_load,
    "store": _compile_store,
}
