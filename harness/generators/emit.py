"""Fills a skeleton with instructions, in the pruned SSA form that mem2reg would produce."""

from dataclasses import dataclass
from functools import partial

from harness.generators import listing, tokens
from harness.generators.divergence import UNIFORM_FRACTIONS, Divergence
from harness.generators.graph import Graph
from harness.generators.hints import Hints, Metadata
from harness.generators.listing import Block, Instruction
from harness.generators.skeleton import get_successor_lists
from harness.generators.statements import (
    INTEGERS,
    PAIR,
    TABLE,
    TRACE_GLOBALS,
    TYPES,
    UNIFORM_FUEL,
    UNIFORM_TEST,
    UNIFORMS,
    StatementBuilder,
)

_PHI_FLAGS = ("nnan", "ninf", "nnan ninf nsz", "fast")
_UNIFORM_STATE = (*UNIFORMS, UNIFORM_FUEL, UNIFORM_TEST)
_VARIABLES = {"float": ("finite", "float"), "i1": ("test",), "poison": ("maybe",)}


@dataclass(frozen=True)
class Features:
    """The options of `harness.generators.shapes.generate`, which documents them."""

    corner_cases: bool = False
    numbered: bool = False
    effects: str = "call"
    wave: str = "none"
    hints: bool | str = False
    types: tuple = ("struct", "vector", "pointer")
    uniform: str | None = None
    work: int = 0

    def __post_init__(self):
        if self.effects not in ("call", "store", "mixed", "none"):
            raise ValueError(f"unknown effects: {self.effects}")
        if self.wave not in ("none", "calls", "tokens"):
            raise ValueError(f"unknown wave mode: {self.wave}")
        if self.hints not in (False, True, "distinct"):
            raise ValueError(f"unknown hints: {self.hints}")
        if self.uniform not in (None, *UNIFORM_FRACTIONS):
            raise ValueError(f"unknown level of uniform branches: {self.uniform}")


class Emitter:
    """The code generator: chooses each block's assignments, inserts phis, and emits text."""

    def __init__(self, nodes, rng, features):
        self.nodes, self.rng, self.features = nodes, rng, features
        self.graph = Graph(get_successor_lists(nodes))
        self.blocks = [Block(node.name) for node in nodes]
        typed = (name for kind in features.types for name in _VARIABLES.get(kind, (kind,)))
        self.extras = ("flag", *typed) if features.corner_cases else ()
        self.divergence = features.uniform and Divergence(nodes, self.graph, features.uniform, rng)
        self.uniforms = UNIFORMS if features.uniform else ()
        self.assignments = [self._choose_assignments(index) for index in range(len(nodes))]
        self.initial_fuel = 16 + 4 * sum(node.test == "fuel" for node in nodes)
        self.tokens = tokens.TokenGenerator(self.graph, rng) if features.wave == "tokens" else None
        self.states, self.defined_values, self.distant_dominator = {}, {}, {0: 0}
        self.counters, self.incremented, self.bounds = {}, {}, {}
        self.metadata, self.site_count = Metadata(), 0
        self.hints = Hints(self.graph, self.metadata, rng, features.hints == "distinct")

    def emit_module(self):
        phis = self._place_phis()
        for index in self.graph.order:
            self._fill_block(index, phis.get(index, {}))
        for index in range(len(self.nodes)):
            if index not in self.graph.rpo_index:
                self._fill_dead_block(index)
        for index, phis_by_variable in phis.items():
            self._add_incoming_values(index, phis_by_variable)
        listing.remove_dead_code(self.blocks)
        listing.assign_names(self.blocks, self.features.numbered)
        attributes = "" if self.features.wave == "none" else " convergent"
        parts = [*self._emit_declarations(), "", f"define i32 @f(i32 %a, i32 %b){attributes} {{"]
        parts += [*listing.format_blocks(self.blocks), "}"]
        parts += self.metadata.format_lines()
        return "\n".join(parts) + "\n"

    def _emit_declarations(self):
        if "struct" in self.extras:
            yield PAIR
        if "pointer" in self.extras:
            yield TABLE
        if self.features.effects in ("store", "mixed"):
            yield from TRACE_GLOBALS
        yield "declare void @emit(i32)"
        if self.features.wave != "none":
            yield "declare i32 @wave(i32) convergent"
        if self.tokens:
            yield from tokens.DECLARATIONS

    def _choose_assignments(self, index):
        pool = INTEGERS * 2 + self.extras
        if self.divergence and index not in self.divergence.irreducible_blocks:
            pool += self.uniforms
        return self.rng.choices(pool, k=self.features.work or self.nodes[index].work)

    def _is_uniform(self, index):
        return bool(self.divergence) and index not in self.divergence.branches

    def _place_phis(self):
        defining_blocks, phis = {}, {}
        for index, node in enumerate(self.nodes):
            fuel = UNIFORM_FUEL if self._is_uniform(index) else "fuel"
            names = self.assignments[index] + [fuel] * (node.test == "fuel")
            names += ["has", "maybe.test"] * ("maybe" in names)
            if "test" in self.extras and len(node.successors) == 2:
                names += ["test"] + [UNIFORM_TEST] * self._is_uniform(index)
            for name in names + ["retval"] * bool(node.result):
                defining_blocks.setdefault(name, []).append(index)
            if node.max_trip_count:
                self.counters[node] = self.blocks[index].add("i", "")
                phis[index] = {"i": self.counters[node]}
        for name, indices in defining_blocks.items():
            for index in sorted(self.graph.compute_iterated_frontier(indices)):
                if self._may_merge(name, index):
                    phis.setdefault(index, {})[name] = self.blocks[index].add(name, "")
        # Phis with one incoming value, as in LCSSA form.
        for name in (name for name in self.extras if name in ("finite", "float", "test")):
            for index in self.graph.order:
                if len(self.graph.predecessors[index]) == 1 and self.rng.random() < 0.2:
                    phis.setdefault(index, {})[name] = self.blocks[index].add(name, "")
        return phis

    def _may_merge(self, name, index):
        """Return whether the variable `name` may have a phi in block `index`.

        A phi at a divergent join is divergent, but a loop header must merge the loop's fuel.
        """
        if name == UNIFORM_FUEL and self.divergence.innermost.get(index) == index:
            return True
        if name in _UNIFORM_STATE:
            return (
                index not in self.divergence.joins
                and index not in self.divergence.irreducible_blocks
            )
        return True

    def _get_edge_state(self, source, target):
        if not self.divergence:
            return self.states[source]
        source_state = self.states[self.divergence.find_uniform_source(source, target)]
        uniform_state = {name: source_state[name] for name in _UNIFORM_STATE}
        node = self.nodes[source]
        if node.test == "fuel" and node.successors[0] is self.nodes[target]:
            del uniform_state[UNIFORM_FUEL]  # A loop whose fuel is reset would never terminate.
        return self.states[source] | uniform_state

    def _add_incoming_values(self, index, phis):
        predecessors = self.graph.predecessors[index]
        pairs = ", ".join(["[ {}, {} ]"] * len(predecessors))
        for name, phi in phis.items():
            flags = self.rng.choice(_PHI_FLAGS) + " " if name == "finite" else ""
            phi.template = f"phi {flags}{TYPES.get(name, 'i32')} {pairs}"
            phi.operands = [
                operand
                for source in predecessors
                for operand in (self._get_incoming_value(name, source, index), self.blocks[source])
            ]

    def _get_incoming_value(self, name, source, index):
        if name != "i":
            return self._get_edge_state(source, index)[name]
        return self.incremented[self.nodes[index]] if self.graph.dominates(index, source) else 0

    def _fill_block(self, index, phis):
        node, block = self.nodes[index], self.blocks[index]
        if index:
            before = self._get_edge_state(self.graph.idom[index], index)
        else:
            before = {
                "fuel": self.initial_fuel,
                UNIFORM_FUEL: self.initial_fuel,
                UNIFORM_TEST: "true",
                "retval": 0,
            }
        builder = StatementBuilder(
            block, {**before, **phis}, partial(self._choose_dominating_value, index), self.rng
        )
        if self.tokens:
            self.tokens.enter_block(index, block)
        if index == 0:
            builder.initialize_variables(self.extras)
            if self.uniforms:
                builder.get_uniform_builder().initialize_variables(())
        else:
            parent = self.graph.idom[index]
            self.distant_dominator[index] = (
                parent if self.rng.random() < 0.05 else self.distant_dominator[parent]
            )
        if node.max_trip_count:
            self._initialize_counter(index, builder)
        self._emit_assignments(index, builder, self.features.wave != "none")
        if node.incremented_loop:
            self.incremented[node.incremented_loop] = builder.emit_binary(
                "add", self.counters[node.incremented_loop], 1, "inc"
            )
        self._finish_block(index, builder)

    def _fill_dead_block(self, index):
        builder = StatementBuilder(
            self.blocks[index], dict(self.states[0]), lambda kind: None, self.rng
        )
        self._emit_assignments(index, builder, has_wave_calls=False)
        self._finish_block(index, builder)

    def _choose_dominating_value(self, index, kind):
        """Return a value of type `kind` from a usually near dominator of `index`, or None."""
        if index and self.rng.random() < 0.15:
            index = self.distant_dominator[index]
        else:
            for _ in range(self.rng.randint(1, 4)):
                index = self.graph.idom.get(index, 0)
        values = self.defined_values.get(index, {}).get(kind)
        return self.rng.choice(values) if values else None

    def _initialize_counter(self, index, builder):
        node, parent = self.nodes[index], self.graph.idom[index]
        builder.defined_values["i32"].append(self.counters[node])
        tests = (n for n, other in enumerate(self.nodes) if other.loop is node)
        is_uniform = bool(self.divergence) and all(map(self._is_uniform, tests))
        if self.rng.random() < 0.4 and (is_uniform or not self.divergence):
            self.bounds[node] = self.rng.randint(node.max_trip_count // 2, node.max_trip_count)
        else:
            before = StatementBuilder(self.blocks[parent], self.states[parent], None, self.rng)
            before = before.get_uniform_builder() if is_uniform else before
            self.bounds[node] = before.emit_binary(
                "add", before.emit_key(node.max_trip_count), 1, "bound"
            )

    def _emit_assignments(self, index, builder, has_wave_calls):
        for name in self.assignments[index]:
            value = (
                builder.get_uniform_builder() if name in UNIFORMS else builder
            ).emit_assignment(name, self.features.corner_cases)
            if has_wave_calls and name in INTEGERS and self.rng.random() < 0.35:
                value = builder.state[name] = builder.emit_binary(
                    "add", value, self._emit_wave_call(builder), name
                )
        if self.assignments[index] and self.rng.random() < 0.6:
            builder.emit_side_effect(value, self.features.effects)

    def _emit_wave_call(self, builder):
        template, operands = "call i32 @wave(i32 {})", [builder.choose_variable()]
        if self.tokens:
            template += tokens.BUNDLE
            operands.append(self.tokens.choose_token())
        self.site_count += 1
        template += f", !site {self.metadata.add(f'!{{i32 {self.site_count}}}')}"
        return builder.block.add("lanes", template, *operands, keep=True)

    def _finish_block(self, index, builder):
        node = self.nodes[index]
        if node.result == "all":
            builder.state["retval"] = builder.emit_result(INTEGERS + self.extras + self.uniforms)
        elif node.result:
            builder.state["retval"] = builder.emit_result(
                self.rng.sample(INTEGERS, self.rng.randrange(2))
            )
        condition_builder = builder.get_uniform_builder() if self._is_uniform(index) else builder
        template, *operands = self._build_terminator(index, condition_builder)
        if self.features.hints:
            template += self.hints.format_attachments(index)
        self.blocks[index].terminator = Instruction("", template, operands)
        self.states[index], self.defined_values[index] = builder.state, builder.defined_values

    def _build_terminator(self, index, builder):
        node = self.nodes[index]
        targets = [self.blocks[target] for target in self.graph.successors[index]]
        if not targets:
            return ("unreachable",) if node.unreachable else ("ret i32 {}", builder.state["retval"])
        if node.test == "switch":
            cases = "".join(f"    i32 {value}, label {{}}\n" for value in node.cases)
            key = builder.emit_key(node.key_count, self.counters.get(node))
            return f"switch i32 {{}}, label {{}} [\n{cases}  ]", key, *targets
        if len(targets) == 1:
            return "br label {}", *targets
        condition = self._emit_branch_condition(node, builder)
        if "test" in self.extras:
            self._record_condition(condition, index, builder.state)
        return "br i1 {}, label {}, label {}", condition, *targets

    def _record_condition(self, condition, index, state):
        if self.rng.random() < 0.5:
            state["test"] = condition
        if self._is_uniform(index) and index not in self.divergence.irreducible_blocks:
            state[UNIFORM_TEST] = self.rng.choice((condition, condition, "true", "false"))

    def _emit_branch_condition(self, node, builder):
        if node.test == "counter":
            counter = (
                self.incremented[node.loop] if node.incremented_loop else self.counters[node.loop]
            )
            return builder.emit_compare("slt", counter, self.bounds[node.loop])
        if node.test == "fuel":
            return builder.emit_fuel_condition(node.probability, self.initial_fuel)
        if node.test == "never":
            return builder.emit_false_condition()
        may_reuse = self.features.corner_cases and 0.2 < node.probability < 0.8
        if may_reuse and "test" in self.extras and self.rng.random() < 0.3:
            return builder.state["test" if builder.integers is INTEGERS else UNIFORM_TEST]
        if may_reuse and builder.integers is INTEGERS and self.rng.random() < 0.35:
            return (
                self.rng.random() < 0.5 and builder.choose_dominating_value("i1")
            ) or builder.state["flag"]
        return builder.emit_condition(node.probability)
