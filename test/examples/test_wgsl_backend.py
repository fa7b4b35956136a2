"""The example back end's WGSL, checked by Tint and run through wgpu."""

import functools
import random
import runpy
import subprocess
import sys

import pytest

from harness.drivers.consumers import Job, naga, tint
from harness.drivers.tools import ROOT, require_tool, scaled
from harness.generators import wgsl
from llvm_structurize import StructurizeError

SCRIPT = ROOT / "examples" / "wgsl_backend.py"
translate_to_wgsl = runpy.run_path(str(SCRIPT))["translate_to_wgsl"]
BATCH = 40
GROUPS = 4
WORDS = random.Random(0).sample(range(2**31), GROUPS * wgsl.LANE_COUNT)
both_variants = pytest.mark.parametrize("jumps", [False, True], ids=["no-jumps", "jumps"])


def convert_to_ssa(definitions):
    """Return each of `definitions` as its own module, after `mem2reg` and no other pass."""
    module = "".join(text.replace("@main", f"@k{n}") for n, text in enumerate(definitions))
    command = [require_tool("opt-22"), "-S", "-passes=mem2reg"]
    text = subprocess.check_output(command, input=wgsl.DECLARATIONS + module, text=True)
    bodies = [part.partition("{")[2].partition("}")[0] for part in text.split("\ndefine ")[1:]]
    return [f"{wgsl.DECLARATIONS}define void @main() convergent {{{body}}}\n" for body in bodies]


@functools.lru_cache(1)
def generate_valid_kernels(batch):
    """Return the kernels of `batch` whose source Tint accepts, in SSA form, keyed by seed."""
    kernels = {
        seed: wgsl.generate_kernel(seed)
        for seed in range(2 * BATCH * batch, 2 * BATCH * (batch + 1))
    }
    errors = tint.find_errors([kernel.wgsl for kernel in kernels.values()])
    assert all("uniform control flow" in error.reason for error in errors if error)
    seeds = [seed for seed, error in zip(kernels, errors, strict=True) if not error][:BATCH]
    assert len(seeds) == BATCH
    modules = convert_to_ssa([kernels[seed].ir for seed in seeds])
    return {s: wgsl.Kernel(kernels[s].wgsl, ir) for s, ir in zip(seeds, modules, strict=True)}


@both_variants
@pytest.mark.parametrize("batch", range(scaled(1, 25)))
def test_tint_accepts_the_round_trip(batch, jumps):
    kernels = generate_valid_kernels(batch)
    errors = tint.find_errors([translate_to_wgsl(kernel.ir, jumps) for kernel in kernels.values()])
    assert not {seed: error for seed, error in zip(kernels, errors, strict=True) if error}


@pytest.mark.parametrize("batch", range(scaled(1, 25)))
def test_round_trip_preserves_results(batch):
    kernels = list(generate_valid_kernels(batch).items())[: scaled(4, 8)]
    shaders = [
        text
        for _, k in kernels
        for text in (k.wgsl, translate_to_wgsl(k.ir), translate_to_wgsl(k.ir, True))
    ]
    results = naga.run_all([Job(shader, WORDS, GROUPS) for shader in shaders])
    for index, (seed, _) in enumerate(kernels):
        original, without_jumps, with_jumps = results[3 * index : 3 * index + 3]
        assert isinstance(original, list), seed
        assert without_jumps == original == with_jumps, seed


@pytest.mark.parametrize("flags", [[], ["--jumps"]], ids=["no-jumps", "jumps"])
def test_the_sample_kernel_sums_each_group(flags):
    command = [sys.executable, SCRIPT, *flags, ROOT / "examples" / "reduce.ll"]
    shader = subprocess.check_output(command, text=True)
    assert tint.find_errors([shader]) == [None]
    assert naga.run(shader, list(range(32)), 2)[::16] == [sum(range(16)), sum(range(16, 32))]


def test_no_divergent_return_moves_into_a_loop_with_a_barrier():
    text = """define void @main() convergent {
    entry:
      %lane = call i32 @local_id()
      %group = call i32 @group_id()
      br label %head
    head:
      %i = phi i32 [ 0, %entry ], [ %next, %body ]
      call void @barrier()
      %done = icmp eq i32 %i, 9
      br i1 %done, label %long, label %body
    body:
      %next = add i32 %i, 1
      %stops = icmp eq i32 %i, %group
      br i1 %stops, label %arm, label %head
    arm:
      %is.first = icmp eq i32 %lane, 0
      br i1 %is.first, label %one, label %other
    one:
      ret void
    other:
      ret void
    long:
      br label %longer
    longer:
      br label %longest
    longest:
      br label %end
    end:
      ret void
    }"""
    assert tint.find_errors([translate_to_wgsl(wgsl.DECLARATIONS + text, jumps=True)]) == [None]


def test_arithmetic():
    cases = {
        "%r = mul i32 -1, -1": 1,
        "%c = icmp slt i32 -1, %n  %r = zext i1 %c to i32": 1,
        "%c = icmp ult i32 -1, %n  %d = xor i1 %c, true  %r = select i1 %d, i32 3, i32 4": 3,
        "%c = trunc i32 %n to i1  %d = and i1 %c, true  %r = zext i1 %d to i32": 1,
        "%f = uitofp i32 %n to float  %g = fmul float %f, 1.5  %r = fptoui float %g to i32": 10,
        "%c = fcmp ult float -2.0, 0x3FB99999A0000000  %r = zext i1 %c to i32": 1,
        "%r = bitcast float 1.0 to i32": 0x3F800000,
    }
    prologue = wgsl.DECLARATIONS + "define void @main() { %n = call i32 @load(i32 0) "
    shaders = [
        translate_to_wgsl(prologue + case + " call void @store(i32 1, i32 %r) ret void }")
        for case in cases
    ]
    results = naga.run_all([Job(shader, [7, 0], 1) for shader in shaders])
    assert results == [[7, expected] for expected in cases.values()]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("%x = add i64 1, 1", "the constant 'i64 1'"),
        ("%x = sdiv i32 1, 1", "the instruction '%x = sdiv"),
        ("%x = add i1 true, true", "the instruction '%x = add i1"),
        ("call void @main()", "this call to @main"),
    ],
)
def test_unsupported_input_is_rejected(line, message):
    with pytest.raises(StructurizeError, match=message):
        translate_to_wgsl(f"define void @main() {{ {line} \n ret void }}")
