"""Reorders the instructions of each block, within their dependences.

The other generators compute a branch's condition last. An optimizer puts it anywhere, and the
AMDGPU back end's code depends on its position.
"""

import random
import re

_BODY = re.compile(r"(?m)(?:^  (?:%\S+ = (?!phi )|call |store ).*\n)+")
_LOCAL = re.compile(r"%[-\w.$]+")


def shuffle_instructions(text, seed):
    """Return `text`, a function with named values, with each block in a random valid order."""
    rng = random.Random(f"schedule {seed}")
    return _BODY.sub(lambda body: "".join(_shuffle_lines(body[0].splitlines(True), rng)), text)


def _shuffle_lines(lines, rng):
    """Schedule each line of a random order after its operands and after earlier side effects."""
    definitions, dependences, last_effect = {}, [], []
    for index, line in enumerate(lines):
        names = _LOCAL.findall(line)
        dependences.append([definitions[name] for name in names if name in definitions])
        if line.startswith("  %"):
            definitions[names[0]] = index
        if re.search(r"\b(call|load|store) ", line):
            dependences[index] += last_effect
            last_effect = [index]
    scheduled = {}

    def schedule_line(index):
        if index not in scheduled:
            for dependence in dependences[index]:
                schedule_line(dependence)
            scheduled[index] = lines[index]

    for index in rng.sample(range(len(lines)), len(lines)):
        schedule_line(index)
    return scheduled.values()
