"""Wraps a function as a Vulkan compute shader, and computes that shader's expected buffer.

Each lane has four words of the single buffer: a, b, the result, and a running hash of its side
effects. The body of @f is copied into @main unchanged, so both have the same control flow.
"""

import itertools
import random
import re
from typing import NamedTuple

from harness.generators import shapes
from harness.oracles import jit

SUBGROUP_SIZE = 8  # Lavapipe's subgroup size, and the size of our work groups.
WORDS_PER_LANE = 4
INPUTS = jit.INPUTS

_BUFFER = 'target("spirv.VulkanBuffer", [0 x i32], 12, 1)'
_MODULE_HEADER = """target triple = "spirv-unknown-vulkan1.3-compute"
@buffer.name = private unnamed_addr constant [2 x i8] c"B\\00"
"""
_ATTRIBUTES = (
    f'attributes #0 = {{ convergent "hlsl.numthreads"="{SUBGROUP_SIZE},1,1" '
    '"hlsl.shader"="compute" }\n'
)
_SUBGROUP_CALLS = {
    "shuffle": "@llvm.spv.wave.readlane.i32(i32 {}, i32 %lane.local)",
    "sum": "@llvm.spv.wave.reduce.sum.i32(i32 {})",
}
_BARRIER = "call void @llvm.spv.group.memory.barrier.with.group.sync()"
_HASH_MULTIPLIER = 0x1E3779B1
GROUP_INPUTS = [
    (a, ((1 + n // SUBGROUP_SIZE) * _HASH_MULTIPLIER + 2**31) % 2**32 - 2**31)
    for n, (a, _) in enumerate(INPUTS)
]
"""Inputs whose b is uniform in a work group, as `wrap_with_uniform_barriers` computes it."""
_CONDITIONAL_EMIT = """
define internal void @sometimes(ptr addrspace(11) %word.3, i32 %a, i32 %value) alwaysinline {
entry:
  %mixed = xor i32 %a, %value
  %odd = trunc i32 %mixed to i1
  br i1 %odd, label %work, label %done
work:
HASH
  br label %done
done:
  ret void
}
"""
_CPU_REPLACEMENTS = (
    (r"(?m)^(declare .*@llvm\.spv\.|  .*@llvm\.spv\.resource\.handlefrombinding).*\n", ""),
    (r"call i32 @llvm\.spv\.thread\.id.*", "add i32 0, 0"),
    (
        r"call .*@llvm\.spv\.resource\.getpointer.*, (i32 \S+)\).*",
        r"getelementptr i32, ptr @words, \1",
    ),
    (r"call i32 @llvm\.spv\.wave\.readlane[^(]*\(i32 ([^,]+),.*", r"add i32 \1, 0"),
    (r"call i32 @llvm\.spv\.group\.id.*", "add i32 0, 0"),
    (r"%b = mul i32 %group\.number.*", "%b = load i32, ptr %word.1"),
    (r"(?m)^  call void @llvm\.spv\.group\.memory\.barrier.*\n", ""),
    (r" addrspace\(11\)", ""),
)
_DRIVER = """
@words = internal global [4 x i32] zeroinitializer
declare void @emit(i32)
define i32 @f(i32 %a, i32 %b) {
  store [4 x i32] zeroinitializer, ptr @words
  store i32 %a, ptr @words
  store i32 %b, ptr getelementptr (i32, ptr @words, i32 1)
  call void @main()
  %hash = load i32, ptr getelementptr (i32, ptr @words, i32 3)
  call void @emit(i32 %hash)
  %result = load i32, ptr getelementptr (i32, ptr @words, i32 2)
  ret i32 %result
}
"""


def generate(shape, blocks, seed, *, subgroup="shuffle", **features):
    """Return `shapes.generate` as a shader, without pointer variables, which Vulkan lacks."""
    features = {"types": ("vector",), **features}
    return wrap_function(shapes.generate(shape, blocks, seed, **features), subgroup)


def generate_sample(seed):
    """Return a small shader with random features. Most are C-like, forward gotos or irreducible."""
    rng = random.Random(f"shader {seed}")
    return generate(
        **shapes.choose_sample_arguments(
            seed,
            effects=rng.choice(("call", "call", "none")),
            wave=rng.choice(("none", "calls", "tokens")),
            hints=rng.random() < 0.3,
        )
    )


class Trial(NamedTuple):
    kind: str
    shader: str
    inputs: list = INPUTS


def generate_trial(seed):
    """Return a `Trial` for the real consumers. Only the kind "subgroup" has subgroup operations."""
    rng = random.Random(f"trial {seed}")
    arguments = shapes.choose_sample_arguments(seed, effects="call", types=("vector", "struct"))
    # An infinite loop under a divergent branch before a barrier would make the input invalid.
    named_arguments = {**arguments, "numbered": False, "corner_cases": False}
    if seed % 50 == 0:
        return Trial(
            "early-exits", wrap_in_barrier_loop(wrap_function(generate_early_exit_chain(300, rng)))
        )
    if seed % 4 == 1:
        return Trial("subgroup", generate(**arguments, wave=rng.choice(("calls", "tokens"))))
    if seed % 4 == 2:
        return Trial("between barriers", wrap_in_barrier_loop(generate(**named_arguments)))
    if seed % 4 == 3:
        text = shapes.generate(**named_arguments, wave="calls", uniform="all")
        return Trial("uniform barriers", wrap_with_uniform_barriers(text), GROUP_INPUTS)
    return Trial("basic", generate(**arguments, hints=rng.random() < 0.3))


def generate_early_exit_chain(count, rng):
    """Return a chain of `count` conditional branches to one block, each with its phi value."""
    lines, pairs = ["entry:", "  %v0 = mul i32 %a, 40503", "  br label %guard0"], []
    for n in range(count):
        lines += [
            f"guard{n}:",
            f"  %x{n} = xor i32 %v{n}, %b",
            f"  %v{n + 1} = mul i32 %x{n}, {rng.getrandbits(30) | 1}",
            f"  %stop{n} = icmp ult i32 %v{n + 1}, {2**32 // count}",
            f"  br i1 %stop{n}, label %tail, label %guard{n + 1}",
        ]
        pairs.append(f"[ %x{n}, %guard{n} ]")
    lines += [f"guard{count}:", "  call void @emit(i32 -1)", "  br label %tail", "tail:"]
    lines.append(f"  %r = phi i32 {', '.join(pairs)}, [ %v{count}, %guard{count} ]")
    body = "\n".join([*lines, "  call void @emit(i32 %r)", "  ret i32 %r"])
    return f"declare void @emit(i32)\ndefine i32 @f(i32 %a, i32 %b) {{\n{body}\n}}\n"


def wrap_in_barrier_loop(shader):
    """Return `shader` with its body run twice, and barriers before, between and after.

    The blocks of `shader` must be named.
    """
    header, entry, body = re.split(r"(?<=@main\(\) #0 \{\n)(\S+):\n", shader)
    body = body.removeprefix(_format_prologue()).replace("  ret void", "  br label %trip.end")
    epilogue = f"""trip.end:
  %trip.next = add i32 %trip, 1
  %trip.more = icmp ult i32 %trip.next, 2
  br i1 %trip.more, label %trip.start, label %trip.done
trip.done:
  {_BARRIER}
  ret void
}}"""
    return f"""{header}trip.entry:
{_format_prologue()}  br label %trip.start
trip.start:
  %trip = phi i32 [ 0, %trip.entry ], [ %trip.next, %trip.end ]
  {_BARRIER}
  br label %{entry}
{entry}:
{re.sub(r"(?m)^}", epilogue, body, count=1)}"""


def wrap_with_uniform_barriers(text):
    """Return the shader for `text`, whose branches depend only on %b, which is uniform in a group.

    Each call to @wave becomes a barrier, and each call to @emit a divergent if after inlining.
    """
    text = re.sub(
        r"(%\S+) = call i32 @wave\((i32 [^)]+)\).*", rf"{_BARRIER}\n  \1 = add \2, 0", text
    )
    text = text.replace(
        "call void @emit(", "call void @sometimes(ptr addrspace(11) %word.3, i32 %a, "
    )
    uniform_b = f"""%group = call i32 @llvm.spv.group.id.i32(i32 0)
  %group.number = add i32 %group, 1
  %b = mul i32 %group.number, {_HASH_MULTIPLIER}"""
    shader = wrap_function(text).replace("%b = load i32, ptr addrspace(11) %word.1", uniform_b)
    return shader + _CONDITIONAL_EMIT.replace("HASH", _format_hash_update("%value", 0))


def wrap_function(text, subgroup="shuffle"):
    """Return the shader for `text`, whose `i32 @f(i32 %a, i32 %b)` calls only @emit and @wave.

    `subgroup` selects the replacement of @wave. "sum" adds over the active lanes. "shuffle" reads
    from the calling lane: a real subgroup operation whose result `compute_expected_buffer` can
    predict.
    """
    if "@trace" in text:
        raise ValueError('a shader has no trace: generate it with effects="call" or "none"')
    serial, call = itertools.count(), _SUBGROUP_CALLS[subgroup]
    text = re.sub(r"declare \w+ @(emit|wave)\(.*\n", "", text)
    text = re.sub(
        r"call void @emit\(i32 (.+)\)", lambda m: _format_hash_update(m[1], next(serial)), text
    )
    text = re.sub(r"@wave\(i32 ([^)]+)\)", lambda match: call.format(match[1]), text)
    text = re.sub(r"  ret (i32 .+)", r"  store \1, ptr addrspace(11) %word.2\n  ret void", text)
    text, match_count = re.subn(
        r"define i32 @f\(i32 %a, i32 %b\).*\n(\S+:\n)?",
        lambda match: f"define void @main() #0 {{\n{match[1] or ''}{_format_prologue()}",
        text,
    )
    if not match_count:
        raise ValueError("the module has no `i32 @f(i32 %a, i32 %b)`")
    return _MODULE_HEADER + text + _ATTRIBUTES


def build_input_buffer(inputs=INPUTS):
    """Return the initial buffer for `inputs`, which must fill a whole number of subgroups."""
    if len(inputs) % SUBGROUP_SIZE:
        raise ValueError(f"the lane count {len(inputs)} is not a multiple of {SUBGROUP_SIZE}")
    return [word for a, b in inputs for word in (a, b, 0, 0)]


def compute_expected_buffer(shader, inputs=INPUTS):
    """Return the buffer after the JIT runs the IR of `shader` on `inputs`, one lane at a time."""
    if "@llvm.spv.wave.reduce" in shader:
        raise ValueError("a subgroup sum cannot be executed one lane at a time")
    text = jit.normalize_module(shader)
    for pattern, replacement in _CPU_REPLACEMENTS:
        text = re.sub(pattern, replacement, text)
    words = []
    for (a, b), (result, trace) in zip(inputs, jit.run(text + _DRIVER, inputs), strict=True):
        assert trace, f"the lane with inputs {a}, {b} did not return: {result}"
        words += (a, b, result, *trace)
    return words


def _format_prologue():
    lines = [
        f"%handle = call {_BUFFER} @llvm.spv.resource.handlefrombinding"
        "(i32 0, i32 0, i32 1, i32 0, ptr @buffer.name)",
        "%lane.id = call i32 @llvm.spv.thread.id.i32(i32 0)",
        f"%lane.local = and i32 %lane.id, {SUBGROUP_SIZE - 1}",
        f"%lane.base = mul i32 %lane.id, {WORDS_PER_LANE}",
    ]
    for word in range(WORDS_PER_LANE):
        lines += [
            f"%word.{word}.index = add i32 %lane.base, {word}",
            f"%word.{word} = call ptr addrspace(11) @llvm.spv.resource.getpointer"
            f"({_BUFFER} %handle, i32 %word.{word}.index)",
        ]
    lines += [
        "%a = load i32, ptr addrspace(11) %word.0",
        "%b = load i32, ptr addrspace(11) %word.1",
    ]
    return "".join(f"  {line}\n" for line in lines)


def _format_hash_update(value, number):
    name = f"%hash.{number}"
    return (
        f"{name}.old = load i32, ptr addrspace(11) %word.3\n"
        f"  {name}.scaled = mul i32 {name}.old, 1000003\n"
        f"  {name} = add i32 {name}.scaled, {value}\n"
        f"  store i32 {name}, ptr addrspace(11) %word.3"
    )
