"""The SPIR-V form, read from the merge calls alone.

Lanes reconverge only at merge blocks, since Vulkan guarantees no more. So these stay diverged
until the merge block of their switch or loop:

- lanes that switch on different values, even if those lead to one case;
- lanes that fall through to a case, and those that entered it directly;
- lanes that reach a continue target by different edges, in all the later iterations too.
"""

from harness.oracles.wave.scopes import Form, Scope


class Spirv(Form):
    name = "spirv"

    def analyze_function(self):
        self.declared = {}  # merge block or continue target -> header
        for name in self.reachable:
            merges = self.blocks[name].merges
            self.require(len(merges) <= 1, name, "has several merge calls")
            for join in merges[0] if merges else ():
                self.require(join not in self.declared, join, "is declared twice")
                if join != name:
                    self.declared[join] = name
        headers = [header for _, header in self.back_edges]
        for header in sorted(headers):
            self.require(headers.count(header) == 1, header, "has several back edges")

    def open_scopes(self, block, scope):
        name, joins = block.name, block.merges[0] if block.merges else ()
        if block.opcode == "switch":
            self.require(len(joins) == 1, name, "is a switch with no selection merge")
            return Scope("switch", scope, name, joins[0])
        self.require(block.targets == block.successors, name, "has one target twice")
        if len(joins) == 2:
            loop = Scope("break", scope, name, joins[0])
            scope = Scope("repeat", loop, name, name, reconverges=False)
            if joins[1] == name:
                return scope
            return Scope("continue", scope, name, joins[1], reconverges=False)
        if joins:
            self.require(len(block.targets) == 2, name, "has a selection merge but one target")
            return Scope("if", scope, name, joins[0])
        inner_targets = [
            target for target in block.targets if not self._is_structured_exit(block, target, scope)
        ]
        self.require(len(inner_targets) <= 1, name, "is a conditional branch with no merge")
        return scope

    def _is_structured_exit(self, block, target, scope):
        return self.find_ended_scope(block, target, scope) or self.is_fallthrough(target, scope)

    def find_ended_scope(self, block, target, scope):
        if (block.name, target) in self.back_edges:
            return scope if scope.kind == "repeat" and scope.join == target else None
        if target not in self.declared:
            return None
        exits = (
            scope,
            scope.find_innermost("switch", "break"),
            scope.find_innermost("continue", "break"),
            scope.find_innermost("break"),
        )
        ended = next((exit_ for exit_ in exits if exit_ and exit_.join == target), None)
        self.require(ended, block.name, f"may not branch to {target}, of {self.declared[target]}")
        return ended

    def split_into_tangles(self, block, lanes):
        if block.opcode != "switch":
            return [lanes]
        by_value = {}
        for lane in lanes:
            by_value.setdefault(lane.last_condition, []).append(lane)
        return list(by_value.values())

    def is_fallthrough(self, target, scope):
        return scope.kind == "switch" and target in self.blocks[scope.header].successors
