"""Builds small functions from one line per block: the notation for hand-written CFGs in tests.

    entry -> then join : IfBegin        a `dx.BranchKind`
    then* -> join                       a star calls @wave on %b, and emits the sum
    head -> body exit : exit latch      a SPIR-V merge block, and a continue target
    body -> latch exit : uniform        a branch with `!structurizecfg.uniform`
    latch => head                       a switch, as is any block with three or more successors
    join                                no successors: it returns

Lines may also be separated by `;`. `build_sketch` returns a function in which each lane takes a
given path, and `build_outline` one with almost no instructions.
"""

import re
from dataclasses import dataclass, field

from harness.oracles.wave.scopenest import BranchKind

_SKETCH_HEADER = """declare void @emit(i32)
declare i32 @wave(i32) convergent
define i32 @f(i32 %a, i32 %b) convergent {
"""
_OUTLINE_HEADER = """@cell = global i32 0
declare void @emit(i32)
define void @f(i32 %key, i1 inreg %test) {
"""


@dataclass
class SketchBlock:
    """One block of a sketch."""

    name: str
    targets: list
    notes: list = field(default_factory=list)  # The words after the colon.
    is_switch: bool = False
    calls_wave: bool = False

    def __str__(self):
        arrow = ["=>" if self.is_switch else "->"] * bool(self.targets)
        notes = [":"] * bool(self.notes) + self.notes
        return " ".join([self.name + "*" * self.calls_wave, *arrow, *self.targets, *notes])


def parse_sketch(description):
    lines = []
    for line in re.split(r"[;\n]", description.strip()):
        edges, _, notes = line.partition(":")
        label, *targets = re.sub("[-=]>", " ", edges).split()
        is_switch = "=>" in edges or len(targets) > 2
        lines.append(
            SketchBlock(label.rstrip("*"), targets, notes.split(), is_switch, "*" in label)
        )
    return lines


def format_sketch(lines):
    return "; ".join(map(str, lines))


def build_sketch(description):
    """Return the module for `description`. See `encode_paths` for its inputs.

    A lane's %a encodes the successor that it takes at each branch, in order. After the last encoded
    choice, it takes the first successor.
    """
    lines = parse_sketch(description)
    bodies = [_emit_wave_sum(line) + _emit_choice(line) for line in lines]
    bodies[0][:0] = ["%path = alloca i32", "store i32 %a, ptr %path"]
    for line, body in zip(lines, bodies, strict=True):
        body += _emit_block_end(line, f"%{line.name}.first", f"%{line.name}.choice", "ret i32 0")
    return _format_module(_SKETCH_HEADER, lines, bodies)


def build_outline(description, work="call void @emit(i32 {number})"):
    """Return a module in which each block runs `work` with its index.

    Branches test %test, and switches %key.
    """
    lines = parse_sketch(description)
    bodies = [
        [work.format(number=number), *_emit_block_end(line, "%test", "%key", "ret void")]
        for number, line in enumerate(lines)
    ]
    return _format_module(_OUTLINE_HEADER, lines, bodies)


def encode_paths(*choices):
    """Return one lane's inputs for each string of successor indices.

    Lane n passes 2**n to @wave.
    """
    return [(int(digits[::-1] or "0", 4), 1 << lane) for lane, digits in enumerate(choices)]


def format_lane_sets(outcome):
    """Return the lanes at each site of `outcome`.

    {"then": "02 1"} is lanes 0 and 2, and later lane 1.
    """
    return {
        site[1:].removesuffix(".sum"): " ".join("".join(map(str, sorted(s))) for s in sets)
        for site, sets in outcome.sites.items()
    }


def _format_module(header, lines, bodies):
    text = []
    for line, body in zip(lines, bodies, strict=True):
        text += [f"{line.name}:", *(f"  {instruction}" for instruction in body if instruction)]
    notes = {note for line in lines for note in line.notes}
    kinds = [f"!{kind.value} = !{{i32 {kind.value}}}" for kind in BranchKind if kind.name in notes]
    return header + "\n".join([*text, "}", *kinds, ""])


def _emit_wave_sum(line):
    total = f"%{line.name}.sum"
    return [f"{total} = call i32 @wave(i32 %b)", f"call void @emit(i32 {total})"] * line.calls_wave


def _emit_choice(line):
    name = line.name
    if len(line.targets) < 2 and not line.is_switch:
        return []
    return [
        f"%{name}.path = load i32, ptr %path",
        f"%{name}.rest = lshr i32 %{name}.path, 2",
        f"store i32 %{name}.rest, ptr %path",
        f"%{name}.choice = and i32 %{name}.path, 3",
        *[f"%{name}.first = icmp eq i32 %{name}.choice, 0"] * (not line.is_switch),
    ]


def _emit_block_end(line, condition, key, return_):
    terminator, notes = (
        _format_terminator(line, condition, key) if line.targets else return_,
        line.notes,
    )
    if not notes:
        return [terminator]
    if notes == ["uniform"]:
        return [terminator + ", !structurizecfg.uniform !{}"]
    if notes[0] in BranchKind.__members__:
        return [f"{terminator}, !dx.BranchKind !{BranchKind[notes[0]].value}"]
    blocks = ", ".join(f"ptr blockaddress(@f, %{block})" for block in notes)
    callee = "(...) @llvm.spv.loop.merge" if notes[1:] else "@llvm.spv.selection.merge.p0"
    return [f"call void {callee}({blocks}, i32 0)", terminator]


def _format_terminator(line, condition, key):
    first, *others = (f"label %{target}" for target in line.targets)
    if line.is_switch:
        cases = " ".join(f"i32 {number}, {label}" for number, label in enumerate(others, 1))
        return f"switch i32 {key}, {first} [ {cases} ]"
    return f"br i1 {condition}, {first}, {others[0]}" if others else f"br {first}"
