"""Kernels as a compiler writes them with `llvmlite.ir`: no triple, and variables in memory."""

from contextlib import contextmanager

from llvmlite import ir

I8, I32, I64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)
FLOAT, DOUBLE = ir.FloatType(), ir.DoubleType()


class KernelBuilder(ir.IRBuilder):
    """Builds the kernel `name` of `module`, whose parameters are `parameter_types` by name."""

    def __init__(self, module, name, **parameter_types):
        signature = ir.FunctionType(ir.VoidType(), parameter_types.values())
        function = ir.Function(module, signature, name)
        for argument, parameter_name in zip(function.args, parameter_types, strict=True):
            argument.name = parameter_name
        super().__init__(function.append_basic_block("entry"))
        self.index = self.trunc(self.call_external("get_global_id", I64, I32(0)), I32)

    def call_external(self, name, return_type, *arguments):
        signature = ir.FunctionType(return_type, [each.type for each in arguments])
        callee = self.module.globals.get(name) or ir.Function(self.module, signature, name)
        return self.call(callee, arguments)

    def create_variable(self, value):
        with self.goto_entry_block():
            variable = self.alloca(value.type)
        self.store(value, variable)
        return variable

    def load_element(self, pointer, index):
        return self.load(self.gep(pointer, [index]))

    @contextmanager
    def loop_over(self, start, stop):
        """Yield the counter of a loop from `start` up to `stop`."""
        counter = self.create_variable(start)
        test, body, exit_ = map(self.append_basic_block, ["test", "body", "exit"])
        self.branch(test)
        self.position_at_end(test)
        value = self.load(counter)
        self.cbranch(self.icmp_signed("<", value, stop), body, exit_)
        self.position_at_end(body)
        yield value
        self.store(self.add(value, value.type(1)), counter)
        self.branch(test)
        self.position_at_end(exit_)


def _build_softmax(module):
    builder = KernelBuilder(module, "softmax_rows", rows=FLOAT.as_pointer(), width=I32)
    rows, width = builder.function.args
    row = builder.gep(rows, [builder.mul(builder.index, width)])
    maximum, total = builder.create_variable(FLOAT(-1e30)), builder.create_variable(FLOAT(0))
    with builder.loop_over(I32(0), width) as column:
        operands = builder.load(maximum), builder.load_element(row, column)
        builder.store(builder.call_external("fmaxf", FLOAT, *operands), maximum)
    with builder.loop_over(I32(0), width) as column:
        shifted = builder.fsub(builder.load_element(row, column), builder.load(maximum))
        weight = builder.call_external("llvm.exp.f32", FLOAT, shifted)
        builder.store(weight, builder.gep(row, [column]))
        builder.store(builder.fadd(builder.load(total), weight), total)
    with builder.loop_over(I32(0), width) as column:
        share = builder.fdiv(builder.load_element(row, column), builder.load(total))
        builder.store(share, builder.gep(row, [column]))
    builder.ret_void()


def _build_sparse_product(module):
    integers, numbers = I32.as_pointer(), DOUBLE.as_pointer()
    builder = KernelBuilder(
        module, "multiply_sparse", starts=integers, columns=integers, x=numbers, y=numbers
    )
    starts, columns, x, y = builder.function.args
    total = builder.create_variable(DOUBLE(0))
    bounds = [builder.load_element(starts, builder.add(builder.index, I32(n))) for n in (0, 1)]
    with builder.loop_over(*bounds) as position:
        term = builder.load_element(x, builder.load_element(columns, position))
        builder.store(builder.fadd(builder.load(total), term), total)
    squashed = builder.call_external("tanh", DOUBLE, builder.load(total))
    builder.store(squashed, builder.gep(y, [builder.index]))
    builder.ret_void()


def _build_subtractive_gcd(module):
    """Two states that each can be entered first, and that jump to each other."""
    builder = KernelBuilder(module, "subtract_to_gcd", numbers=I32.as_pointer(), other=I32)
    numbers, other = builder.function.args
    slot = builder.gep(numbers, [builder.index])
    variables = [builder.create_variable(builder.load(slot)), builder.create_variable(other)]
    *states, done = map(builder.append_basic_block, ["first", "second", "done"])
    builder.cbranch(builder.icmp_unsigned(">", builder.load(slot), other), *states)
    for side, state in enumerate(states):
        builder.position_at_end(state)
        larger, smaller = builder.load(variables[side]), builder.load(variables[1 - side])
        subtract = builder.append_basic_block("subtract")
        builder.cbranch(builder.icmp_unsigned("==", larger, smaller), done, subtract)
        builder.position_at_end(subtract)
        builder.store(difference := builder.sub(larger, smaller), variables[side])
        builder.cbranch(builder.icmp_unsigned(">", difference, smaller), state, states[1 - side])
    builder.position_at_end(done)
    builder.store(builder.load(variables[0]), slot)
    builder.ret_void()


def _build_reversal(module):
    """Bytes in workgroup memory, through a pointer that is cast to address space 0."""
    builder = KernelBuilder(module, "reverse_groups", text=I8.as_pointer())
    tile = ir.GlobalVariable(module, ir.ArrayType(I8, 96), "tile", addrspace=3)
    tile.linkage = "internal"
    generic = builder.addrspacecast(builder.gep(tile, [I32(0), I32(0)]), I8.as_pointer())
    lane = builder.call_external("get_local_id", I64, I32(0))
    slot = builder.gep(builder.function.args[0], [builder.index])
    builder.store(builder.load(slot), builder.gep(generic, [lane]))
    builder.call_external("barrier", ir.VoidType(), I32(1))
    builder.store(builder.load_element(generic, builder.sub(I64(95), lane)), slot)
    builder.ret_void()


def _build_scatter_add(module):
    """Float atomics. The values are small integers, so their sum has no rounding."""
    floats = FLOAT.as_pointer()
    builder = KernelBuilder(
        module, "scatter_add", keys=I32.as_pointer(), values=floats, sums=floats
    )
    keys, values, sums = builder.function.args
    key = builder.load_element(keys, builder.index)
    with builder.if_then(builder.icmp_signed(">=", key, I32(0))):
        value = builder.load_element(values, builder.index)
        builder.atomic_rmw("fadd", builder.gep(sums, [key]), value, "monotonic")
    builder.ret_void()


def _build_division(module):
    """A helper that returns a struct, and a constant table."""
    pair = ir.LiteralStructType([I32, I32])
    helper = ir.Function(module, ir.FunctionType(pair, [I32, I32]), "divide")
    builder = ir.IRBuilder(helper.append_basic_block())
    result = builder.insert_value(pair(ir.Undefined), builder.udiv(*helper.args), 0)
    builder.ret(builder.insert_value(result, builder.urem(*helper.args), 1))
    coins = ir.GlobalVariable(module, ir.ArrayType(I32, 5), "coins")
    coins.initializer, coins.linkage = coins.value_type([100, 25, 10, 5, 1]), "internal"
    builder = KernelBuilder(module, "count_coins", amounts=I32.as_pointer(), first=I32)
    amounts, first = builder.function.args
    slot = builder.gep(amounts, [builder.index])
    rest, count = builder.create_variable(builder.load(slot)), builder.create_variable(I32(0))
    with builder.loop_over(first, I32(5)) as index:
        coin = builder.load(builder.gep(coins, [I32(0), index]))
        parts = builder.call(helper, [builder.load(rest), coin])
        builder.store(builder.add(builder.load(count), builder.extract_value(parts, 0)), count)
        builder.store(builder.extract_value(parts, 1), rest)
    builder.store(builder.load(count), slot)
    builder.ret_void()


def build_module():
    """Return the `llvmlite.ir.Module` with all six kernels."""
    module = ir.Module("kernels")
    for build in (
        _build_softmax,
        _build_sparse_product,
        _build_subtractive_gcd,
        _build_reversal,
        _build_scatter_add,
        _build_division,
    ):
        build(module)
    return module
