"""Seeded functions, `define i32 @f(i32 %a, i32 %b)`, made of what the AMDGPU optimizations match.

    if (c) A; if (c) B;                     consecutive ifs on one condition, for `merge-ifs`
    if (c) (float)x; if (d) (float)x; ...   repeated conversions, for `hoist-common`
    if (c) x = y + 1; else ...              cheap arms, for `if-convert`
    do { do { ... } while (d); } while (c)  nests with divergent trip counts, for `merge-loops`
    do { if (c) { flag = d; break; } ... }  flags that leave a loop, for `loop-selector`
    if (x < 1) A; else if (x == 1) B; ...   trees of compares, for `raise-switch` and `fold-clamps`

Every function terminates, and has no undefined behavior. Its only load is from `%b.slot`.
"""

import itertools
import random

SLOT_DEFINITION = "  %b.slot = alloca i32\n  store i32 %b, ptr %b.slot\n"
"""The instructions that put the argument %b in memory."""
_INTEGERS = ("x", "y", "z")
_MAX_DEPTH = 3
_STATEMENT_BUDGET = 6
"""The number of compound statements in a function."""


def generate(seed):
    """Return the text of a module whose @f is the function for `seed`."""
    return _Emitter(random.Random(f"divergent idioms {seed}")).emit_module()


class _Emitter:
    """An emitter of structured code in SSA form. `values` has the value of each variable."""

    def __init__(self, rng):
        self.rng, self.counter, self.budget = rng, itertools.count(), _STATEMENT_BUDGET
        self.lines, self.block = [], "entry"
        self.values = {"x": "%a", "y": "%b", "z": "%a", "flag": "false"}

    def emit_module(self):
        self.values["z"] = self.emit_value(f"mul i32 %a, {self.rng.getrandbits(30) | 1}")
        while self.budget > 0:
            self.emit_statement(0, None)
        x, y, z, flag = self.values.values()
        result = self.emit_value(f"select i1 {flag}, i32 {x}, i32 7")
        for value in y, z:
            result = self.emit_value(f"add i32 {self.emit_value(f'mul i32 {result}, 31')}, {value}")
        header = "declare void @emit(i32)\ndefine i32 @f(i32 %a, i32 %b) {\nentry:\n"
        return header + SLOT_DEFINITION + "\n".join([*self.lines, f"  ret i32 {result}", "}\n"])

    def create_name(self, prefix):
        return f"{prefix}{next(self.counter)}"

    def emit_value(self, operation):
        name = self.create_name("%v")
        self.lines.append(f"  {name} = {operation}")
        return name

    def choose_integer(self):
        return self.values[self.rng.choice(_INTEGERS)]

    def emit_bits(self, mask):
        """Return the bits `mask` of a hash of a variable, which is usually divergent."""
        value = self.choose_integer()
        if self.rng.random() < 0.85:
            value = self.emit_value(f"add i32 {value}, %a")
        product = self.emit_value(f"mul i32 {value}, {self.rng.getrandbits(30) | 1}")
        return self.emit_value(f"and i32 {self.emit_value(f'lshr i32 {product}, 20')}, {mask}")

    def emit_condition(self):
        if self.values["flag"] != "false" and self.rng.random() < 0.2:
            return self.values["flag"]
        return self.emit_value(f"icmp ult i32 {self.emit_bits(7)}, {self.rng.randint(2, 6)}")

    def start_block(self, name):
        self.lines.append(f"{name}:")
        self.block = name

    def emit_jump(self, target):
        """End the block with a jump to `target`, and return the edge: the block and its values."""
        self.lines.append(f"  br label %{target}")
        return self.block, dict(self.values)

    def emit_branch(self, condition, if_true, if_false):
        """End the block with a branch, and return the edge, as `emit_jump` does."""
        self.lines.append(f"  br i1 {condition}, label %{if_true}, label %{if_false}")
        return self.block, dict(self.values)

    def start_join(self, name, edges):
        self.start_block(name)
        for variable, value in edges[0][1].items():
            is_same = all(values[variable] == value for _, values in edges)
            self.values[variable] = (
                value if is_same else self.emit_value(_format_phi(variable, edges))
            )

    def emit_simple_statements(self, count, has_effects=True):
        for _ in range(count):
            draw, value = self.rng.random(), self.choose_integer()
            if draw < 0.15:
                self.values["flag"] = self.emit_value(f"icmp slt i32 {value}, {self.values['z']}")
            elif draw < 0.35 and has_effects:
                self.lines.append(f"  call void @emit(i32 {value})")
            else:
                operand = self.rng.choice([self.choose_integer(), self.rng.randint(1, 999)])
                if draw < 0.55 and has_effects:
                    operand = self.emit_value("load i32, ptr %b.slot")
                opcode = self.rng.choice(["add", "add", "sub", "xor"])
                variable = self.rng.choice(_INTEGERS)
                self.values[variable] = self.emit_value(f"{opcode} i32 {value}, {operand}")

    def emit_body(self, depth, breaks):
        self.emit_simple_statements(self.rng.randint(1, 3))
        if depth < _MAX_DEPTH and self.budget > 0 and self.rng.random() < 0.35:
            self.emit_statement(depth, breaks)

    def emit_statement(self, depth, breaks):
        """Emit a compound statement. `breaks` is the innermost loop's exit and its edges."""
        self.budget -= 1
        weights = {self.emit_ifs: 4, self.emit_if_else: 1, self.emit_compare_tree: 1}
        weights |= {self.emit_converting_ifs: 1}
        weights |= {self.emit_loop_nest: 0 if depth > 1 else 3, self.emit_break: 4 if breaks else 0}
        self.rng.choices(list(weights), weights.values())[0](depth + 1, breaks)

    def emit_ifs(self, depth, breaks):
        condition = self.emit_condition()
        for _ in range(self.rng.randint(2, 3)):
            arm, join = self.create_name("arm"), self.create_name("join")
            targets = (join, arm) if self.rng.random() < 0.1 else (arm, join)
            bypass_edge = self.emit_branch(condition, *targets)
            self.start_block(arm)
            self.emit_body(depth, breaks)
            self.start_join(join, [bypass_edge, self.emit_jump(join)])
            self.emit_simple_statements(self.rng.randint(0, 1), self.rng.random() < 0.2)

    def emit_converting_ifs(self, depth, breaks):
        """Emit ifs whose arms convert one variable to `float`. An arm may also assign it."""
        variable = self.rng.choice(_INTEGERS)
        for _ in range(self.rng.randint(3, 5)):
            arm, join = self.create_name("arm"), self.create_name("join")
            bypass_edge = self.emit_branch(self.emit_condition(), arm, join)
            self.start_block(arm)
            opcode = "sitofp" if self.rng.random() < 0.15 else "uitofp"
            number = self.emit_value(f"{opcode} i32 {self.values[variable]} to float")
            bits = self.emit_value(f"bitcast float {number} to i32")
            self.lines.append(f"  call void @emit(i32 {bits})")
            if self.rng.random() < 0.3:
                self.values[self.rng.choice(_INTEGERS)] = bits
            self.start_join(join, [bypass_edge, self.emit_jump(join)])

    def emit_if_else(self, depth, breaks):
        self.emit_arms([self.emit_condition], depth, breaks)

    def emit_compare_tree(self, depth, breaks):
        value = self.emit_value(f"sub i32 {self.emit_bits(15)}, 5")
        tests = [f"icmp slt i32 {value}, {self.rng.randint(-3, 1)}"]
        for bound in sorted(self.rng.sample(range(1, 9), self.rng.randint(2, 3))):
            tests.append(f"icmp {self.rng.choice(['eq', 'sle'])} i32 {value}, {bound}")
        self.emit_arms([lambda test=test: self.emit_value(test) for test in tests], depth, breaks)

    def emit_arms(self, condition_emitters, depth, breaks):
        """Emit an if, an else-if for each further entry of `condition_emitters`, and an else."""
        join, edges = self.create_name("join"), []
        for emit_condition in condition_emitters:
            arm, rest = self.create_name("arm"), self.create_name("else")
            _, values = self.emit_branch(emit_condition(), arm, rest)
            self.start_block(arm)
            self.emit_body(depth, breaks)
            edges.append(self.emit_jump(join))
            self.start_block(rest)
            self.values = values
        self.emit_body(depth, breaks)
        self.start_join(join, [*edges, self.emit_jump(join)])

    def emit_break(self, depth, breaks):
        exit_block, edges = breaks
        arm, rest = self.create_name("break"), self.create_name("rest")
        _, values = self.emit_branch(self.emit_condition(), rest, arm)
        self.start_block(arm)
        self.emit_simple_statements(self.rng.randint(0, 2))
        self.values["flag"] = self.rng.choice(["true", self.values["flag"]])
        edges.append(self.emit_jump(exit_block))
        self.start_block(rest)
        self.values = values

    def emit_loop_nest(self, depth, breaks):
        self.emit_loop(depth, has_inner_loop=not breaks and self.rng.random() < 0.8)

    def emit_loop(self, depth, has_inner_loop):
        header, exit_block = self.create_name("loop"), self.create_name("exit")
        self.values["index"], outer_index = "0", self.values.get("index")
        last_index, exit_edges = self.emit_bits(3), []
        entry_edge = self.emit_jump(header)
        self.start_block(header)
        phi_line = len(self.lines)
        phis = {variable: self.create_name("%v") for variable in self.values}
        self.values = dict(phis)
        self.emit_body(depth, (exit_block, exit_edges))
        if has_inner_loop:
            self.emit_loop(depth + 1, has_inner_loop=False)
        if self.rng.random() < 0.4:
            self.emit_break(depth, (exit_block, exit_edges))
        self.emit_simple_statements(self.rng.randint(0, 2))
        self.values["index"] = self.emit_value(f"add i32 {phis['index']}, 1")
        condition = self.emit_value(f"icmp ult i32 {phis['index']}, {last_index}")
        latch_edge = self.emit_branch(condition, header, exit_block)
        self.lines[phi_line:phi_line] = [
            f"  {name} = {_format_phi(variable, [entry_edge, latch_edge])}"
            for variable, name in phis.items()
        ]
        self.start_join(exit_block, [*exit_edges, latch_edge])
        del self.values["index"]
        if outer_index:
            self.values["index"] = outer_index


def _format_phi(variable, edges):
    incoming = ", ".join(f"[ {values[variable]}, %{block} ]" for block, values in edges)
    return f"phi {'i1' if variable == 'flag' else 'i32'} {incoming}"
