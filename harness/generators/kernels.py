"""Wraps generated functions as AMDGPU kernels, many in one module.

A kernel takes (ptr addrspace(1) %out, i32 %base, i32 %b). Lane n runs the function on (%base + n,
%b), and stores each side effect and then the result to %out[n]. The stores are volatile, so the
back end preserves all of them, in order.
"""

import random
import re

from harness.generators import shapes
from harness.generators.divergence import UNIFORM_FRACTIONS
from harness.generators.divergent_idioms import SLOT_DEFINITION
from harness.generators.statements import PAIR

TEN_INSTRUCTION_WORK = 4  # The `work` that gives a block about ten instructions.
_MODULE_HEADER = f"""target triple = "amdgcn-amd-amdhsa"
{PAIR}
declare i32 @llvm.amdgcn.workitem.id.x()
declare ptr addrspace(4) @llvm.amdgcn.kernarg.segment.ptr()
"""
# LLVM would otherwise assume 1,024 lanes, and spill at a low register count.
_SIGNATURE = '(ptr addrspace(1) %out, i32 %base, i32 %b) "amdgpu-flat-work-group-size"="1,256"'
_PROLOGUE = """\
  %lane.id = call i32 @llvm.amdgcn.workitem.id.x()
  %lane.slot = getelementptr i32, ptr addrspace(1) %out, i32 %lane.id
  %a = add i32 %base, %lane.id
"""
_ARGUMENT_SLOT = """\
  %segment = call ptr addrspace(4) @llvm.amdgcn.kernarg.segment.ptr()
  %b.slot = getelementptr i8, ptr addrspace(4) %segment, i32 12
"""
_STORE = r"  store volatile \1, ptr addrspace(1) %lane.slot"


def generate_sample(seed, **overrides):
    """Return a random function for `build_module`, with a random fraction of uniform branches."""
    rng = random.Random(f"kernel {seed}")
    features = {
        "blocks": rng.randint(shapes.MIN_BLOCKS, 30),
        "uniform": rng.choice([*UNIFORM_FRACTIONS, "some", "most"]),
        "effects": "call",
        "types": ("struct", "vector", "i1"),
    }
    return shapes.generate_sample(seed, **features | overrides)


def build_module(functions):
    """Return a module whose kernels @k0, @k1, ... are the generated `functions`."""
    return _MODULE_HEADER + "".join(
        _format_kernel(text, name) for name, text in _name_functions(functions)
    )


def build_callable_module(functions):
    """Return `functions` under their kernel names, for the JIT.

    See `oracles.gcn.compute_expected_stores`.
    """
    parts = (
        f"define i32 @{n}(i32 %a, i32 %b) {{\n{_extract_body(text)}"
        for n, text in _name_functions(functions)
    )
    return f"{PAIR}\ndeclare void @emit(i32)\n" + "".join(parts)


def _name_functions(functions):
    return [(f"k{index}", text) for index, text in enumerate(functions)]


def _extract_body(text):
    body = text.partition("define i32 @f(i32 %a, i32 %b) {\n")[2]
    if not body or re.search(r"@(?!emit\()|!\d", body):
        raise ValueError(
            "a kernel cannot have wave calls, hints, pointer variables or trace stores"
        )
    return body


def _format_kernel(text, name):
    label, body = re.fullmatch(r"(\S+:\n|)(.*)", _extract_body(text), re.DOTALL).groups()
    body = body.replace(SLOT_DEFINITION, _ARGUMENT_SLOT)
    body = body.replace("ptr %b.slot", "ptr addrspace(4) %b.slot")
    body = re.sub(r"  call void @emit\((.*)\)", _STORE, body)
    body = re.sub(r"  ret (.*)", _STORE + "\n  ret void", body)
    return f"define amdgpu_kernel void @{name}{_SIGNATURE} {{\n" + label + _PROLOGUE + body
