"""Runs a structured function on a mask stack, using only its declared structure."""

from dataclasses import dataclass, field
from functools import lru_cache

from harness.oracles.wave.machine import MAX_STEPS, Wave
from harness.oracles.wave.program import load_program
from harness.oracles.wave.scopenest import ScopeNest
from harness.oracles.wave.single_exit import Flow, OptFlow, Regions
from harness.oracles.wave.spirv import Spirv

FORMS = ("flow", "scopenest", "spirv", "regions")
_FORM_CLASSES = {form.name: form for form in (Flow, ScopeNest, Spirv, Regions, OptFlow)}


@dataclass
class _Frame:
    scope: object
    ready: list = field(default_factory=list)  # (block, lanes) that have yet to run in the scope
    waiting: list = field(default_factory=list)  # The groups of lanes that have reached its join.

    def release_lanes(self):
        groups = self.waiting
        if self.scope.reconverges and groups:
            groups = [[lane for group in groups for lane in group]]
        return [(self.scope.join, group) for group in reversed(groups)]


@lru_cache(maxsize=8)
def _analyze_form(program, form):
    if form not in _FORM_CLASSES:
        raise ValueError(f"unknown form '{form}': choose from {', '.join(_FORM_CLASSES)}")
    return _FORM_CLASSES[form](program)


def run(text, inputs, form, max_steps=MAX_STEPS):
    """Run `text`, which must be in `form`, with one tuple of arguments for each lane."""
    program = load_program(text)
    structure = _analyze_form(program, form)
    wave = Wave(program, inputs, max_steps)
    stack = [_Frame(structure.root, [(program.entry, wave.lanes)])]
    while len(stack) > 1 or stack[0].ready:
        if stack[-1].ready:
            _execute_block(wave, structure, stack)
        else:
            finished = stack.pop()
            stack[-1].ready += finished.release_lanes()
    return wave.build_outcome()


def _execute_block(wave, structure, stack):
    name, lanes = stack[-1].ready.pop()
    block = wave.blocks[name]
    # A header's break scope is still on the stack from the previous iteration.
    stack += [_Frame(scope) for scope in structure.opens[name] if scope.depth >= len(stack)]
    wave.execute(block, block.body, lanes)
    groups = wave.execute_terminator(block, lanes)
    for target in sorted(groups, key=block.successors.index, reverse=True):
        tangles = structure.split_into_tangles(block, groups[target])
        if ended := structure.ends[name, target]:
            stack[ended.depth].waiting += tangles
        else:
            stack[-1].ready += [(target, tangle) for tangle in reversed(tangles)]
