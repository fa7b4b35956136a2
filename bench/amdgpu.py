"""Code size and register usage on gfx90a, with either structurizer in LLVM's code generator."""

import re
from typing import NamedTuple

from llvm_structurize.targets import amdgpu
from llvm_structurize.targets.amdgpu import tuning

PIPELINE = amdgpu.amdgpu_split(amdgpu.Machine(amdgpu.DEFAULT_TRIPLE, "gfx90a"))


class Cost(NamedTuple):
    bytes: int
    vgprs: int


def replace_calls_with_stores(text):
    """Return `text` with stores instead of calls, whose register usage would dominate."""
    text = re.sub(r"call void @emit\((.*)\)", r"store volatile \1, ptr addrspace(3) %sink", text)
    return text.replace("@f(i32 %a, i32 %b)", "@f(i32 %a, i32 %b, ptr addrspace(3) %sink)")


def sample_branching_functions(library, count):
    """Return `library` with all bodies emptied but about `count` evenly spaced ones that branch.

    LLVM takes minutes on a whole library, and cannot compile a few of its straight-line functions.
    """
    fragments = re.split(r"(?ms)(?<= \{\n)(.*?)(?=^\}$)", library)
    bodies = range(1, len(fragments), 2)
    branching = [index for index in bodies if re.search(r"\n  (br i1|switch) ", fragments[index])]
    selected = set(branching[:: max(len(branching) // count, 1)])
    for index in set(bodies) - selected:
        fragments[index] = "  unreachable\n"
    return "".join(fragments)


def measure_cost(flow):
    """Return the `Cost` of the Flow-form module `flow`, summed over its functions."""
    functions = tuning.split_functions(PIPELINE.generate_code(flow, "asm").decode())
    usages = [tuning.parse_usage(assembly) for assembly in functions.values()]
    return Cost(sum(usage.bytes for usage in usages), sum(usage.vgprs or 0 for usage in usages))
