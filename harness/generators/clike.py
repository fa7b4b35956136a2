"""Skeletons of random C functions, with the blocks and names that clang would emit.

The recursion follows the nesting of the source, which `MAX_DEPTH` bounds.
"""

from dataclasses import dataclass, replace

from harness.generators.skeleton import Node, get_next_power_of_two

MAX_DEPTH = 6
MAX_LOOP_DEPTH = 3  # Trip counts multiply.
MAX_STATEMENT_BLOCKS = 40  # A large function has many statements.


@dataclass
class SourceProperties:
    """Structural properties of the C source."""

    depth: int = 0  # Each if, else-if, loop, switch and extra && or || operand is a level.
    multi_exit_loop: bool = False  # A loop has an exit other than its condition.
    step_continue: bool = False  # A `continue` targets a for's step or a do-while's condition.


@dataclass(frozen=True)
class Scope:
    depth: int = 0
    break_targets: tuple = ()  # Of the enclosing loops and switches, innermost last.
    loop_exit_blocks: tuple = ()
    continue_target: "Node | None" = None


class SkeletonBuilder:
    """A builder of `nodes` and `properties`.

    `structured` excludes &&, ||, fall-through and goto.
    """

    def __init__(self, block_count, rng, structured, loop_exits=True, step_continues=True):
        self.rng, self.structured = rng, structured
        self.loop_exits, self.step_continues = loop_exits, step_continues
        # Low enough that the end of a long function still executes.
        self.return_probability = min(0.2, 4 / block_count)
        self.properties, self.nodes = SourceProperties(), []
        self.exit, self.has_early_return = Node("return"), False
        self.start_block(Node("entry", work=1))
        self.add_statements(Scope(), block_count - 1)
        self.current_block.result = "all"
        if self.has_early_return:
            self.current_block.set_jump(self.exit)
            self.start_block(self.exit)

    @property
    def current_block(self):
        return self.nodes[-1]

    def start_block(self, node):
        self.nodes.append(node)
        return node

    def create_block(self, name, work_probability=1.0):
        return Node(
            name, work=self.rng.choice((1, 1, 2)) if self.rng.random() < work_probability else 0
        )

    def enter_scope(self, scope, levels=1, **changes):
        self.properties.depth = max(self.properties.depth, scope.depth + levels)
        return replace(scope, depth=scope.depth + levels, **changes)

    def add_statements(self, scope, budget):
        end = len(self.nodes) + budget
        while (remaining := end - len(self.nodes)) >= 2 and scope.depth < MAX_DEPTH:
            size = self.rng.randint(2, min(remaining, MAX_STATEMENT_BLOCKS))
            choices = {self.add_if: 5, self.add_early_exit: 3 if scope.break_targets else 0.7}
            if size >= 3 and len(scope.loop_exit_blocks) < MAX_LOOP_DEPTH:
                choices[self.add_loop] = 3.5
            if size >= 4:
                choices[self.add_switch] = 1.5
            self.rng.choices(list(choices), choices.values())[0](scope, size)

    def add_condition(self, scope, if_true, if_false, probability):
        """Branch to `if_true` or `if_false` on one or more operands.

        Return the scope of the arms.
        """
        extra_operand_count = 0 if self.structured else self.rng.choices((0, 1, 2), (7, 2, 1))[0]
        for _ in range(extra_operand_count):
            if self.rng.random() < 0.6:
                operand = Node("land.lhs.true", work=self.rng.choice((0, 0, 1)))
                self.current_block.set_branch(operand, if_false, probability=0.75)
            else:
                operand = Node("lor.lhs.false", work=self.rng.choice((0, 0, 1)))
                self.current_block.set_branch(if_true, operand, probability=probability / 2)
            self.start_block(operand)
        self.current_block.set_branch(if_true, if_false, probability=probability)
        return self.enter_scope(scope, 1 + extra_operand_count)

    def add_if(self, scope, size):
        then, end = self.create_block("if.then"), self.create_block("if.end", 0.6)
        has_else = size >= 3 and self.rng.random() < 0.55
        else_if = has_else and size >= 6 and scope.depth < MAX_DEPTH and self.rng.random() < 0.3
        else_block = self.create_block("if.else", 0 if else_if else 1) if has_else else end
        inner = self.add_condition(scope, then, else_block, 0.5)
        then_budget = self.rng.randint(0, size - 3) // (1 + else_if) if has_else else size - 2
        self.start_block(then)
        self.add_statements(inner, then_budget)
        self.current_block.set_jump(end)
        if has_else:
            self.start_block(else_block)
            if else_if:
                self.add_if(inner, size - 3 - then_budget)
                self.current_block.work = 0
            else:
                self.add_statements(inner, size - 3 - then_budget)
            self.current_block.set_jump(end)
        self.start_block(end)

    def add_early_exit(self, scope, size):
        """Add `if (...) { ...; break; }`, or the same with another jump."""
        target = self.choose_jump_target(scope)
        if target is None:
            return self.add_if(scope, size)
        then, end = self.create_block("if.then", 0.6), self.create_block("if.end", 0.8)
        probability = self.return_probability if target is self.exit else 0.25
        inner = self.add_condition(scope, then, end, probability)
        self.start_block(then)
        if self.rng.random() < 0.25:
            self.add_statements(inner, min(size - 2, 6))
        self.add_jump(scope, target)
        return self.start_block(end)

    def choose_jump_target(self, scope):
        may_exit_loop = self.loop_exits or not scope.loop_exit_blocks
        targets = [self.exit] if may_exit_loop else []
        if scope.break_targets and (
            may_exit_loop or scope.break_targets[-1] is not scope.loop_exit_blocks[-1]
        ):
            targets += [scope.break_targets[-1]] * 3
        if scope.continue_target and (
            self.step_continues or not scope.continue_target.incremented_loop
        ):
            targets += [scope.continue_target] * 2
        if len(scope.break_targets) > 1 and may_exit_loop and not self.structured:
            targets += [scope.break_targets[-2]] * 2
        return self.rng.choice(targets) if targets else None

    def add_jump(self, scope, target):
        self.current_block.set_jump(target)
        if target is self.exit:
            self.current_block.result, self.has_early_return = "one", True
        if target is scope.continue_target:
            self.properties.step_continue |= target.incremented_loop is not None
        elif scope.loop_exit_blocks:
            inner_break_targets = scope.break_targets[
                scope.break_targets.index(scope.loop_exit_blocks[-1]) + 1 :
            ]
            self.properties.multi_exit_loop |= target not in inner_break_targets

    def add_loop(self, scope, size):
        kind = self.rng.choice(("for", "for", "while", "do"))
        test, body = Node(f"{kind}.cond"), self.create_block(f"{kind}.body")
        end = self.create_block(f"{kind}.end", 0.6)
        header = body if kind == "do" else test
        continue_target = Node("for.inc") if kind == "for" else test
        header.max_trip_count = 4
        (body if kind == "while" else continue_target).incremented_loop = header
        test.set_branch(body, end, "counter", loop=header)
        self.current_block.set_jump(header)
        self.nodes += [body] if kind == "do" else [test, body]
        inner = self.enter_scope(
            scope,
            break_targets=(*scope.break_targets, end),
            loop_exit_blocks=(*scope.loop_exit_blocks, end),
            continue_target=continue_target,
        )
        self.add_statements(inner, size - 3 - (kind == "for"))
        self.current_block.set_jump(continue_target)
        if kind != "while":
            self.start_block(continue_target)
        if kind == "for":
            continue_target.set_jump(header)
        self.start_block(end)

    def add_switch(self, scope, size):
        arms = [self.create_block("sw.bb") for _ in range(self.rng.randint(2, min(size - 1, 6)))]
        default = end = self.create_block("sw.epilog", 0.6)
        if len(arms) > 2 and self.rng.random() < 0.6:
            default = arms[-1]
            default.name = "sw.default"
        case_targets = [
            arm for arm in arms if arm is not default for _ in range(self.rng.choice((1, 1, 1, 2)))
        ]
        key_count = get_next_power_of_two(len(case_targets))
        values = self.rng.sample(range(key_count), len(case_targets))
        self.current_block.set_switch(
            default, dict(zip(values, case_targets, strict=True)), key_count
        )
        inner = self.enter_scope(scope, break_targets=(*scope.break_targets, end))
        for arm, next_case in zip(arms, [*arms[1:], end], strict=True):
            self.start_block(arm)
            self.add_statements(inner, self.rng.randint(0, 2 * (size - 1 - len(arms)) // len(arms)))
            self.end_case(inner, next_case, end)
        self.start_block(end)

    def end_case(self, scope, next_case, end):
        draw = self.rng.random()
        if draw < 0.3 and not self.structured:
            self.current_block.set_jump(next_case)
            return
        # The last case always breaks, so that the code after the switch is reachable.
        target = self.choose_jump_target(scope) if draw > 0.8 and next_case is not end else end
        if target is self.exit and self.rng.random() > 5 * self.return_probability:
            target = end  # A case is taken too often to return from a long function.
        self.add_jump(scope, target)
