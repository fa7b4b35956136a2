"""The two forms whose constructs each have a single exit: Flow and regions."""

import networkx as nx

from harness.oracles.wave.scopes import Form, Scope


class _SingleExit(Form):
    allows_shared_headers = False

    def analyze_function(self):
        self.loops = {}  # header -> [(latch, the block after the loop)], outer loop first
        self.headers = {}  # latch -> header
        for latch, header in sorted(self.back_edges, key=lambda edge: -self.reachable[edge[0]]):
            others = [target for target in self.blocks[latch].targets if target != header]
            is_first_latch = header not in self.loops
            self.require(
                is_first_latch or self.allows_shared_headers, header, "has several latches"
            )
            self.require(len(others) == 1, latch, "is a latch without exactly one exit")
            self.loops.setdefault(header, []).append((latch, others[0]))
            self.headers[latch] = header

    def open_scopes(self, block, scope):
        name = block.name
        for latch, exit_block in self.loops.get(name, ()):
            scope = Scope("repeat", self.push_scope("break", scope, name, exit_block), latch, name)
        if name in self.headers:
            closes_loop = scope.header == name
            self.require(closes_loop, name, f"is a latch inside the construct of {scope.header}")
        elif not block.successors:
            self.require(scope is self.root, name, f"exits inside the construct of {scope.header}")
        elif block.operand is not None:
            scope = self.push_scope("if", scope, name, self.get_join(block))
        return scope

    def find_ended_scope(self, block, target, scope):
        if block.name in self.headers and target != scope.join:
            return scope.parent
        return scope if target == scope.join else None


class Flow(_SingleExit):
    """Flow form as SIAnnotateControlFlow reads it: true enters, false joins or loops.

    That pass pops its stack once per block, so two constructs may not share a join. An else needs
    no separate rule: reconverging and testing the Flow block's phi gives the same mask.
    """

    name = "flow"

    def analyze_function(self):
        for name in self.reachable:
            self.require(self.blocks[name].opcode != "switch", name, "ends in a switch")
        super().analyze_function()
        for latch, header in self.headers.items():
            self.require(
                self.blocks[latch].default_target == header, latch, "loops on its true side"
            )

    def get_join(self, block):
        return block.default_target

    def push_scope(self, kind, scope, header, join):
        self.require(join != scope.join, header, f"shares its join {join} with {scope.header}")
        return Scope(kind, scope, header, join)


class OptFlow(Flow):
    """The output of `opt`'s structurizer for irreducible input: nested loops may share a header."""

    name = "opt-flow"
    allows_shared_headers = True


class Regions(_SingleExit):
    """The region form, in which a selection reconverges at its immediate post-dominator."""

    name = "regions"

    def analyze_function(self):
        super().analyze_function()
        exits = [name for name in self.reachable if not self.blocks[name].successors]
        self.require(len(exits) == 1, "the function", f"has {len(exits)} exit blocks")
        reverse = nx.DiGraph()
        reverse.add_nodes_from(self.reachable)
        reverse.add_edges_from((v, u) for u in self.reachable for v in self.blocks[u].successors)
        self.post_dominators = nx.immediate_dominators(reverse, exits[0])

    def get_join(self, block):
        self.require(block.name in self.post_dominators, block.name, "cannot reach the return")
        return self.post_dominators[block.name]

    def push_scope(self, kind, scope, header, join):
        # Constructs that end at the same block share one scope.
        return scope if join == scope.join else Scope(kind, scope, header, join)
