"""Compiles shaders with our structurizer or with LLVM's, and inspects the SPIR-V modules."""

import re
import subprocess
from collections import Counter
from dataclasses import astuple, dataclass
from pathlib import Path

from harness.drivers.tools import CASES, ROOT, require_tool
from harness.generators.graph import Graph
from llvm_structurize import parse_module, spirv_merges
from llvm_structurize.targets.codegen import CodegenPipeline
from llvm_structurize.targets.spirv import SPIRV, create_spirv_machine

OPT_PASSES = "lower-switch,mergereturn,fix-irreducible,unify-loop-exits,structurizecfg"
TIMEOUT = 60
HLSL = CASES / "hlsl"
_HEADERS = ROOT / "examples" / "hlsl"


class UnverifiedPipeline(CodegenPipeline):
    """A pipeline whose `second_half` accepts any IR, to test how LLVM handles an invalid form."""

    def second_half(self, text, filetype="obj"):
        return self.generate_code(text, filetype)


PIPELINE = UnverifiedPipeline(SPIRV, create_spirv_machine())
"""`compile_spirv` without legalization, which would simplify away what a test sets up."""


class ToolError(Exception):
    """A tool rejected its input, crashed or timed out. The message contains its output."""


def compile_hlsl(source, level, options=(f"-I{_HEADERS}",)):
    """Return clang's IR at `-O<level>` for the compute shader `source`, a `Path` or HLSL text.

    `options` must make an `hlsl.h` available.
    """
    target = ["-x", "hlsl", "-target", "spirv-unknown-vulkan1.3-compute", *options]
    path, text = (source, "") if isinstance(source, Path) else ("-", source)
    arguments = [*target, f"-O{level}", "-S", "-emit-llvm", path, "-o", "-"]
    return _run_tool("clang-22", arguments, text.encode()).decode()


def compile_checked(text, passes="spirv-structurizer"):
    """Return the binary module for `text` after `passes`.

    Assert that our verifier and spirv-val accept it, and that its merges are exactly those
    declared.
    """
    merged = PIPELINE.structurize(PIPELINE.first_half(text), passes)
    spv = PIPELINE.second_half(merged)
    validate(spv)
    declared = [m for f in parse_module(merged).functions for m in spirv_merges(f)]
    expected = Counter(
        tuple(block and _normalize_name(block.name) for block in m[:3]) for m in declared
    )
    emitted = Counter(
        tuple(name and _normalize_name(name) for name in astuple(merge)[:3])
        for merge in compute_statistics(spv).merges
    )
    assert emitted == expected, f"LLVM dropped {expected - emitted} and added {emitted - expected}"
    return spv


def _normalize_name(name):
    """Return `name` unquoted, or "%" for any numbered block, since those are unnamed in SPIR-V."""
    return "%" if name.lstrip("%").isdigit() else name.strip('"')


def compile_with_llc(text, options=()):
    """Return the binary module from `llc-22` with `options`, which runs LLVM's structurizer."""
    return _run_tool("llc-22", ["-O0", *options, "-filetype=obj", "-o", "-"], text.encode())


def compile_with_opt(text):
    """Return the baseline's binary module: `opt-22`'s Flow form, compiled by `llc-22`."""
    return compile_with_llc(
        _run_tool("opt-22", ["-S", f"-passes={OPT_PASSES}"], text.encode()).decode()
    )


def validate(spv, environment="vulkan1.3"):
    """Raise `ToolError` unless `spv` is valid for spirv-val's target `environment`."""
    _run_tool("spirv-val", ["--target-env", environment, "-"], spv)


def is_valid(spv, environment="vulkan1.3"):
    try:
        validate(spv, environment)
    except ToolError:
        return False
    return True


def assemble(text, environment="vulkan1.3"):
    return _run_tool("spirv-as", ["--target-env", environment, "-o", "-", "-"], text.encode())


def downgrade_to_1_3(spv):
    """Return `spv` as SPIR-V 1.3, the newest that Tint reads. LLVM emits 1.4 or newer.

    In 1.3 an entry point lists only its inputs and outputs, a loop has no `PartialCount`, and a
    select of vectors needs a vector condition.
    """
    text = re.sub(r"(?:Unroll\|)?PartialCount \d+", "Unroll", disassemble(spv))
    text = _splat_select_conditions(text)
    interface = set(re.findall(r"(%\d+) = OpVariable \S+ (?:In|Out)put", text))

    def rewrite_entry_point(match):
        return " ".join([match[1], *(each for each in match[2].split() if each in interface)])

    return assemble(re.sub(r'(OpEntryPoint .*")(.*)', rewrite_entry_point, text), "spv1.3")


def _splat_select_conditions(text):
    """Give each vector select in `text` a vector condition.

    Generated vectors have two non-boolean elements.
    """
    vectors = set(re.findall(r"(%\d+) = OpTypeVector \S+ 2", text))

    def rewrite_select(match):
        result, type_, condition = match.groups()
        if type_ not in vectors:
            return match[0]
        splat = f"%both{result[1:]} = OpCompositeConstruct %two_bools {condition} {condition}"
        return f"{splat}\n{result} = OpSelect {type_} %both{result[1:]}"

    text = re.sub(r"(%\d+) = OpTypeBool", r"\g<0>\n%two_bools = OpTypeVector \1 2", text)
    return re.sub(r"(%\d+) = OpSelect (\S+) (\S+)", rewrite_select, text)


def disassemble(spv):
    return _run_tool("spirv-dis", ["--raw-id", "--no-header", "--no-indent", "-"], spv).decode()


@dataclass(frozen=True)
class Merge:
    """One merge instruction. Blocks have their names in the IR, or `%id` if they had none."""

    header: str
    merge: str
    continue_target: "str | None" = None  # None for a selection.
    control: str = "None"


@dataclass(frozen=True)
class Statistics:
    instructions: int  # Inside functions, labels and merge instructions included.
    blocks: int
    phis: int
    depth: int  # The maximum nesting depth of selections and loops.
    merges: tuple


def compute_statistics(spv):
    text = disassemble(spv)
    names = dict(re.findall(r'^OpName (%\d+) "(.*)"$', text, re.MULTILINE))
    functions = _read_functions(text)
    merges = (
        _parse_merge(label, words, lambda block: names.get(block, block))
        for blocks in functions
        for label, lines in blocks.items()
        for words in lines
        if words[0] in ("OpSelectionMerge", "OpLoopMerge")
    )
    return Statistics(
        instructions=sum(len(lines) + 1 for blocks in functions for lines in blocks.values()),
        blocks=sum(map(len, functions)),
        phis=text.count("= OpPhi "),
        depth=max(map(_compute_depth, functions)),
        merges=tuple(merges),
    )


def _parse_blocks(body):
    parts = re.split(r"^(%\d+) = OpLabel\n", body, flags=re.MULTILINE)
    return {
        label: [line.split() for line in lines.splitlines()]
        for label, lines in zip(parts[1::2], parts[2::2], strict=True)
    }


def _parse_merge(label, words, get_name):
    if words[0] == "OpSelectionMerge":
        return Merge(get_name(label), get_name(words[1]), None, " ".join(words[2:]))
    return Merge(get_name(label), get_name(words[1]), get_name(words[2]), " ".join(words[3:]))


def get_loop_depth(spv):
    """Return the maximum loop depth of any block of `spv`."""
    return max(
        _compute_depth(blocks, "OpLoopMerge") for blocks in _read_functions(disassemble(spv))
    )


def _read_functions(text):
    bodies = re.findall(r"^%\d+ = OpLabel\n.*?(?=^OpFunctionEnd)", text, re.MULTILINE | re.DOTALL)
    return [_parse_blocks(body) for body in bodies]


def _compute_depth(blocks, merge_suffix="Merge"):
    """Return the nesting depth of the constructs whose merge instruction ends with `merge_suffix`.

    As in the specification, dominance also follows merge and continue edges.
    """
    index_of = {label: index for index, label in enumerate(blocks)}
    successors, merge_of = [], {}
    for index, lines in enumerate(blocks.values()):
        last_instructions = lines[-1:]
        if len(lines) > 1 and lines[-2][0].endswith("Merge"):
            last_instructions, merge_of[index] = lines[-2:], index_of[lines[-2][1]]
            if not lines[-2][0].endswith(merge_suffix):
                del merge_of[index]
        successors.append(
            [index_of[word] for words in last_instructions for word in words if word in index_of]
        )
    graph, depth = Graph(successors), {0: 0}
    for block in graph.order[1:]:
        parent = graph.idom[block]
        depth[block] = depth[parent] + (merge_of.get(parent, block) != block)
    return max(depth.values())


def _run_tool(name, arguments, data):
    command = [require_tool(name), *arguments]
    try:
        process = subprocess.run(command, input=data, capture_output=True, timeout=TIMEOUT)
    except subprocess.TimeoutExpired:
        raise ToolError(f"{name} timed out after {TIMEOUT} s") from None
    if process.returncode:
        message = (process.stderr or process.stdout).decode(errors="replace")[:2000]
        raise ToolError(f"{name} exited with status {process.returncode}:\n{message}")
    return process.stdout
