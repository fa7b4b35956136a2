"""Models the structure that a form declares as a mask stack.

A scope is an entry of the stack: lanes that reach its join wait there until no other lane is
running inside it. A loop is up to three scopes, nested in this order:

    break      joins at the exit, and is pushed once
    repeat     joins at the header, and is pushed in each iteration
    continue   joins at the continue target, likewise

A form defines which scopes a block opens and which scope an edge ends. `Form` walks the function
before execution, so a violation of the form is detected on any input.
"""

from harness.oracles.wave.errors import FormError
from harness.oracles.wave.graphs import compute_rpo_indices, find_retreating_edges


class Scope:
    def __init__(self, kind, parent, header, join=None, reconverges=True):
        self.kind = kind  # function, if, switch, break, repeat or continue
        self.parent = parent
        self.header = header  # The block that declares it.
        self.join = join
        self.reconverges = reconverges  # If not, each waiting group continues separately.
        self.depth = parent.depth + 1 if parent else 0

    def find_innermost(self, *kinds):
        """Return the innermost scope of one of `kinds`, starting at this one, or None."""
        scope = self
        while scope and scope.kind not in kinds:
            scope = scope.parent
        return scope


class Form:
    name = None

    def __init__(self, program):
        self.blocks = program.blocks
        successors = {name: block.successors for name, block in self.blocks.items()}
        self.reachable = compute_rpo_indices(successors, program.entry)
        self.back_edges = find_retreating_edges(successors, self.reachable)
        self.root = Scope("function", None, program.entry)
        self.opens = {}  # block -> the scopes it pushes, outer first
        self.ends = {}  # (block, target) -> the scope at whose join the lanes wait, or None
        self._reached_by = {}
        self.analyze_function()
        self._worklist = [(program.entry, self.root)]
        while self._worklist:
            self._visit_block(*self._worklist.pop())

    def analyze_function(self):
        """Precompute the data for `open_scopes` and `find_ended_scope`."""

    def open_scopes(self, block, scope):
        """Return the innermost scope after `block`, which is reached inside `scope`."""
        raise NotImplementedError

    def find_ended_scope(self, block, target, scope):
        """Return the scope whose join is `target`, or None if the edge stays inside `scope`."""
        raise NotImplementedError

    def split_into_tangles(self, block, lanes):
        """Return the converged groups of `lanes`, which branch from `block` to one target."""
        return [lanes]

    def is_fallthrough(self, target, scope):
        """Return whether `target` may have several predecessors in `scope` without being a join."""
        return False

    def require(self, condition, name, message):
        if not condition:
            raise FormError(f"not in {self.name} form: {name} {message}")

    def _visit_block(self, name, outer):
        block = self.blocks[name]
        inner = scope = self.open_scopes(block, outer)
        opened = []
        while scope is not outer:
            opened.append(scope)
            scope = scope.parent
        self.opens[name] = opened[::-1]
        for target in block.targets:
            ended = self.ends[name, target] = self.find_ended_scope(block, target, inner)
            is_repeat = ended is not None and ended.kind == "repeat"
            is_back_edge = (name, target) in self.back_edges
            self.require(
                is_repeat == is_back_edge, name, f"branches to {target} against the declared loops"
            )
            if ended and not is_repeat:
                self._record_arrival(target, ended.parent, ended)
            elif not ended:
                self._record_arrival(
                    target, inner, inner if self.is_fallthrough(target, inner) else name
                )

    def _record_arrival(self, target, scope, origin):
        if target not in self._reached_by:
            self._reached_by[target] = origin
            self._worklist.append((target, scope))
        self.require(
            self._reached_by[target] == origin,
            target,
            "has several predecessors, and is not the join of exactly one construct",
        )
