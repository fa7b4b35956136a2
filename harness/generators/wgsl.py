"""Random compute kernels with barriers, each emitted twice: as WGSL and as LLVM IR.

The IR is a front end's output before `mem2reg`, and calls the functions that
`examples/wgsl_backend.py` supports. `u` and `v` are intended to stay uniform, and `x` and `y` are
divergent. The generator only approximates WGSL's rules for barriers, so Tint rejects some of the
kernels.
"""

import itertools
import random
from typing import NamedTuple

LANE_COUNT = 16
DECLARATIONS = """declare i32 @local_id()
declare i32 @group_id()
declare i32 @load(i32)
declare void @store(i32, i32)
declare void @barrier() convergent
"""
_WGSL_HEADER = f"""@group(0) @binding(0) var<storage, read_write> words: array<u32>;
@compute @workgroup_size({LANE_COUNT})
fn main(@builtin(local_invocation_index) local: u32, @builtin(workgroup_id) group: vec3u) {{"""
_UNIFORM, _DIVERGENT = ("u", "v"), ("x", "y")
_SYMBOLS = {"add": "+", "mul": "*", "xor": "^", "and": "&", "lshr": ">>", "ult": "<", "eq": "=="}


class Kernel(NamedTuple):
    wgsl: str
    ir: str  # The definition of @main. It needs `DECLARATIONS`.


class _Value(NamedTuple):
    wgsl: str
    ir: str


class _Context(NamedTuple):
    """A statement's nesting depth and uniformity, and the targets of `break` and `continue`."""

    depth: int
    is_uniform: bool
    break_to: "_Target | None" = None
    continue_to: "_Target | None" = None


class _Target(NamedTuple):
    label: str
    is_uniform: bool  # Whether barriers rely on all lanes jumping here together.


def generate_kernel(seed):
    return _KernelBuilder(random.Random(f"wgsl {seed}")).generate_kernel()


def _create_constant(value):
    return _Value(f"{value}u", str(value))


class _KernelBuilder:
    def __init__(self, rng):
        self.rng, self.numbers = rng, itertools.count()
        self.wgsl, self.ir, self.allocas = [], [], []
        self.has_divergent_return = False  # After a divergent return no barrier is valid.

    def generate_kernel(self):
        lane, group = self.emit_call("local", "local_id"), self.emit_call("group.x", "group_id")
        word_index = self.emit_binary(
            "add", self.emit_binary("mul", group, _create_constant(LANE_COUNT)), lane
        )
        self.declare_variable("own", word_index)
        for name in _UNIFORM + _DIVERGENT:
            self.declare_variable(
                name, self.emit_hash(group if name in _UNIFORM else self.emit_load(word_index))
            )
        top = _Context(0, True)
        self.emit_barrier()
        for _ in range(self.rng.randint(2, 5)):
            self.emit_statement(top)
        if not self.has_divergent_return:
            self.emit_exchange()
        self.emit_store(
            self.emit_binary(
                "xor",
                self.read_variable("x"),
                self.emit_binary("add", *map(self.read_variable, "yu")),
            )
        )
        ir = ["define void @main() convergent {", *self.allocas, *self.ir, "ret void", "}\n"]
        return Kernel("\n".join([_WGSL_HEADER, *self.wgsl, "}\n"]), "\n".join(ir))

    # Expressions.

    def emit_value(self, wgsl, instruction):
        name = f"%t{next(self.numbers)}"
        self.ir.append(f"{name} = {instruction}")
        return _Value(wgsl, name)

    def emit_call(self, wgsl, callee, *arguments):
        operands = ", ".join(f"i32 {argument.ir}" for argument in arguments)
        return self.emit_value(wgsl, f"call i32 @{callee}({operands})")

    def emit_load(self, index):
        return self.emit_call(f"words[{index.wgsl}]", "load", index)

    def read_variable(self, name):
        return self.emit_value(name, f"load i32, ptr %{name}")

    def emit_binary(self, operation, left, right):
        opcode = f"icmp {operation}" if operation in ("ult", "eq") else operation
        wgsl = f"({left.wgsl} {_SYMBOLS[operation]} {right.wgsl})"
        return self.emit_value(wgsl, f"{opcode} i32 {left.ir}, {right.ir}")

    def emit_hash(self, value):
        value = self.emit_binary("add", value, _create_constant(self.rng.randint(1, 999)))
        return self.emit_binary("mul", value, _create_constant(self.rng.getrandbits(31) | 1))

    def emit_key(self, is_uniform):
        """Return a value below 4."""
        value = self.read_variable(self.rng.choice(_UNIFORM if is_uniform else _DIVERGENT))
        return self.emit_binary("lshr", self.emit_hash(value), _create_constant(30))

    # Statements with no control flow.

    def declare_variable(self, name, value):
        self.allocas.append(f"%{name} = alloca i32")
        self.assign_variable(name, value, "var ")

    def assign_variable(self, name, value, keyword=""):
        self.wgsl.append(f"{keyword}{name} = {value.wgsl};")
        self.ir.append(f"store i32 {value.ir}, ptr %{name}")

    def emit_store(self, value):
        self.wgsl.append(f"words[own] = {value.wgsl};")
        self.ir.append(f"call void @store(i32 {self.read_variable('own').ir}, i32 {value.ir})")

    def emit_barrier(self):
        self.wgsl.append("storageBarrier();")
        self.ir.append("call void @barrier()")

    def emit_exchange(self):
        """Make each lane add a neighbor's word to a variable."""
        self.emit_store(self.read_variable(self.rng.choice(_DIVERGENT)))
        self.emit_barrier()
        neighbor = self.emit_binary(
            "xor", self.read_variable("own"), _create_constant(self.rng.randrange(1, LANE_COUNT))
        )
        self.assign_variable(
            "x", self.emit_binary("add", self.read_variable("x"), self.emit_load(neighbor))
        )
        self.emit_barrier()

    def update_variable(self, context):
        name = self.rng.choice(_UNIFORM * self.has_uniform_control(context) + _DIVERGENT)
        other = self.rng.choice(_UNIFORM + _DIVERGENT * (name in _DIVERGENT))
        value = self.emit_binary(
            "add", self.emit_hash(self.read_variable(name)), self.read_variable(other)
        )
        self.assign_variable(
            name, _create_constant(self.rng.randrange(99)) if self.rng.random() < 0.1 else value
        )

    # Control flow.

    def has_uniform_control(self, context):
        return context.is_uniform and not self.has_divergent_return

    def create_labels(self, *prefixes):
        number = next(self.numbers)
        return [f"{stem}{number}" for stem in prefixes]

    def emit_jump(self, target, then):
        self.ir += [f"br label %{target}", f"{then}:"]

    def emit_branch(self, condition, if_true, if_false, then):
        self.ir += [f"br i1 {condition.ir}, label %{if_true}, label %{if_false}", f"{then}:"]

    def emit_statement(self, context):
        constructs = [
            self.emit_if,
            self.emit_if,
            self.emit_if,
            self.emit_loop,
            self.emit_loop,
            self.emit_switch,
        ]
        if self.rng.random() < 0.85 - 0.2 * context.depth:
            inner = context._replace(depth=context.depth + 1)
            self.rng.choice(constructs)(inner, self.rng.random() < 0.6)
        elif self.has_uniform_control(context) and self.rng.random() < 0.5:
            self.emit_exchange()
        elif self.rng.random() < 0.2:
            self.emit_store(self.read_variable("y"))
        else:
            self.update_variable(context)

    def emit_body(self, context, may_jump=True):
        for _ in range(self.rng.randint(0, 2)):
            self.emit_statement(context)
        if may_jump and self.rng.random() < 0.4:
            self.emit_structured_exit(context)

    def emit_structured_exit(self, context):
        jumps = {
            "break": context.break_to,
            "continue": context.continue_to,
            "return": _Target("", True),
        }
        keyword = self.rng.choice([keyword for keyword, target in jumps.items() if target])
        if jumps[keyword].is_uniform and not context.is_uniform:
            if self.rng.random() < 0.8:
                return
            self.has_divergent_return |= keyword == "return"
        self.wgsl.append(f"{keyword};")
        self.ir.append("ret void" if keyword == "return" else f"br label %{jumps[keyword].label}")
        self.ir.append(self.create_labels("dead")[0] + ":")

    def emit_if(self, context, is_uniform):
        then, otherwise, end = self.create_labels("then", "else", "endif")
        has_else = self.rng.random() < 0.5
        condition = self.emit_binary(
            "ult", self.emit_key(is_uniform), _create_constant(self.rng.randint(1, 3))
        )
        inner = context._replace(is_uniform=context.is_uniform and is_uniform)
        self.wgsl.append(f"if {condition.wgsl} {{")
        self.emit_branch(condition, then, otherwise if has_else else end, then)
        self.emit_body(inner)
        if has_else:
            self.wgsl.append("} else {")
            self.emit_jump(end, otherwise)
            self.emit_body(inner)
        self.wgsl.append("}")
        self.emit_jump(end, end)

    def emit_switch(self, context, is_uniform):
        *cases, end = self.create_labels("default", "one", "two", "endswitch")
        key = self.emit_key(is_uniform)
        is_uniform = is_uniform and context.is_uniform
        inner = context._replace(is_uniform=is_uniform, break_to=_Target(end, False))
        self.wgsl.append(f"switch {key.wgsl} {{")
        self.ir.append(f"switch i32 {key.ir}, label %{cases[0]} [")
        self.ir += [f"i32 1, label %{cases[1]} i32 2, label %{cases[2]} ]", f"{cases[0]}:"]
        for header, next_case in zip(
            ("default", "case 1u", "case 2u"), [*cases[1:], end], strict=True
        ):
            self.wgsl.append(header + " {")
            self.emit_body(inner)
            self.wgsl.append("}")
            self.emit_jump(end, next_case)
        self.wgsl.append("}")

    def emit_loop(self, context, is_uniform):
        """Emit a loop that counts to a limit below 4, tested at the top or the bottom."""
        header, body, step, end, count, limit = self.create_labels(
            "head", "body", "step", "end", "i", "n"
        )
        is_top_tested = self.rng.random() < 0.7
        self.declare_variable(limit, self.emit_key(is_uniform))
        self.declare_variable(count, _create_constant(0))
        is_uniform = is_uniform and context.is_uniform
        self.wgsl.append("loop {")
        self.emit_jump(header, header)
        if is_top_tested:
            done = self.emit_binary("eq", self.read_variable(count), self.read_variable(limit))
            self.wgsl.append(f"if {done.wgsl} {{ break; }}")
            self.emit_branch(done, end, body, body)
        targets = _Target(end, is_uniform), _Target(step, is_uniform)
        for _ in range(2):
            self.emit_body(_Context(context.depth, is_uniform, *targets), may_jump=False)
        self.wgsl.append("continuing {")
        self.emit_jump(step, step)
        self.assign_variable(
            count, self.emit_binary("add", self.read_variable(count), _create_constant(1))
        )
        if is_top_tested:
            self.emit_jump(header, end)
        else:
            done = self.emit_binary("ult", self.read_variable(limit), self.read_variable(count))
            self.wgsl.append(f"break if {done.wgsl};")
            self.emit_branch(done, end, header, end)
        self.wgsl.append("} }")
