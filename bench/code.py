"""The size and cost of our output relative to `opt`'s, on inputs that `opt` compiles correctly."""

import itertools
import math
import re

from bench import amdgpu, baseline
from bench.inputs import FORMS, LIBRARIES, SHAPES, write_library_file
from bench.table import compute_geometric_mean, print_table
from harness.generators import shapes
from harness.oracles import jit, wave
from llvm_structurize import structurize
from llvm_structurize.ir.errors import UnsupportedError

BLOCK_COUNT = 120
SAMPLE_COUNT = 6
_MAX_ATTEMPTS = 150
_LANE_COUNT = 32
_FUNCTION_COUNT = 120


def count_instructions(text):
    """Return the number of instructions in `text`, including merge calls.

    It assumes LLVM's layout.
    """
    return len(re.findall(r"^  [%a-z]", text, re.MULTILINE))


def _count_added(text, passes):
    """Return how many instructions `passes` add to `text`, or NaN if they reject it."""
    try:
        return count_instructions(structurize(text, passes)) - count_instructions(text)
    except UnsupportedError:
        return math.nan


def _format_ratios(ratios):
    return ["rejected" if math.isnan(ratio) else ratio for ratio in ratios]


def _count_issued(run):
    generators = (wave.generate_uniform_inputs, wave.generate_divergent_inputs)
    return [
        sum(run(generate(_LANE_COUNT, seed)).issued for seed in range(3)) for generate in generators
    ]


def _measure_costs(text, output, form, pass_, ideal):
    issued = _count_issued(lambda inputs: wave.run(output, inputs, form))
    machine = amdgpu.measure_cost(
        pass_(amdgpu.PIPELINE.first_half(amdgpu.replace_calls_with_stores(text)))
    )
    overhead = [count - ideal_count for count, ideal_count in zip(issued, ideal, strict=True)]
    return [count_instructions(output) - count_instructions(text), *machine, *issued, *overhead]


def _measure_sample(text):
    """Return our costs and `opt`'s for `text`, or None if `opt` fails.

    The last costs are the instructions that our other forms add.
    """
    if (opt_output := baseline.structurize_if_correct(text)) is None:
        return None
    flow_passes, *other_passes = FORMS.values()
    flow = structurize(text, flow_passes)
    jit.assert_same_behavior(text, flow)
    ideal = _count_issued(lambda inputs: wave.run_reference(text, inputs))
    try:
        opt_costs = _measure_costs(text, opt_output, "opt-flow", baseline.structurize, ideal)
    except wave.ExecutionError:
        return None
    others = [_count_added(text, passes) for passes in other_passes]
    return _measure_costs(text, flow, "flow", structurize, ideal) + others, opt_costs + opt_costs[
        :1
    ] * 3


def _measure_shapes(seed):
    rows = []
    for shape in SHAPES:
        texts = (shapes.generate(shape, BLOCK_COUNT, seed + n) for n in range(_MAX_ATTEMPTS))
        samples = list(itertools.islice(filter(None, map(_measure_sample, texts)), SAMPLE_COUNT))
        ours, opt_costs = (map(sum, zip(*side, strict=True)) for side in zip(*samples, strict=True))
        rows.append(
            [our_cost / opt_cost for our_cost, opt_cost in zip(ours, opt_costs, strict=True)]
        )
        yield [shape, len(samples), *_format_ratios(rows[-1])]
    columns = [[r for r in column if not math.isnan(r)] for column in zip(*rows, strict=True)]
    means = [
        compute_geometric_mean(column) if min(column, default=0) > 0 else "" for column in columns
    ]
    yield ["geometric mean", "", *means]


def _measure_libraries():
    for name in LIBRARIES:
        text = write_library_file(name).read_text()
        opt_added = count_instructions(baseline.structurize(text)) - count_instructions(text)
        added = [_count_added(text, passes) / opt_added for passes in FORMS.values()]
        machine = ["", ""]
        if name != "libdevice":  # It is not for this target.
            prepared = amdgpu.PIPELINE.first_half(
                amdgpu.sample_branching_functions(text, _FUNCTION_COUNT)
            )
            costs = (
                amdgpu.measure_cost(run(prepared)) for run in (structurize, baseline.structurize)
            )
            machine = [
                f"{our_cost / opt_cost:.3f}" for our_cost, opt_cost in zip(*costs, strict=True)
            ]
        yield [name, opt_added, f"{added[0]:.3f}", *machine, *_format_ratios(added[1:])]


def _measure_clone_budgets(seed):
    texts = [
        shapes.generate("c-like", blocks, seed + n, effects="mixed")
        for n in range(20)
        for blocks in (15, 40, BLOCK_COUNT)
    ]
    for budget in (0, 5, 10, 20, 50, 100):
        outputs = "".join(structurize(t, f"scopenested<clone-budget={budget}>") for t in texts)
        predicate_phi_count = len(re.findall(r"%(?:flag|selector)[\w.]* = phi", outputs))
        yield [
            budget,
            predicate_phi_count,
            count_instructions(outputs) - count_instructions("".join(texts)),
        ]


def print_report(seed):
    others = [f"added: {form}" for form in FORMS][1:]
    machine = ["gfx90a bytes", "VGPRs"]
    waves = [
        f"{metric}, {inputs}"
        for metric in ("issued", "overhead")
        for inputs in ("uniform", "divergent")
    ]
    columns = ["shape", "functions", "added", *machine, *waves, *others]
    print_table("Code on generated shapes", columns, _measure_shapes(seed))
    print_table(
        "Code on real libraries",
        ["library", "opt adds", "added", *machine, *others],
        _measure_libraries(),
    )
    print_table(
        "Clone budget", ["budget", "flag and selector phis", "added"], _measure_clone_budgets(seed)
    )
